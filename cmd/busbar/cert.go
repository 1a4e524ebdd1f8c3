package main

import (
	"crypto/x509"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/busbar-mq/busbar/server/localca"
)

// trustStorePassword is Java's customary one. A trust store holds no secret.
const trustStorePassword = "changeit"

func newCertCommand() *cobra.Command {
	var (
		folders    folderFlags
		hosts      []string
		trustStore string
	)
	cmd := &cobra.Command{
		Use:   "cert",
		Short: "Export the local certificate authority, for clients to trust",
		Long: `Print the broker's local certificate authority as PEM, or write it as a Java trust store.

The authority is made if there is none yet. Give the same --data or --tls-dir as to
"busbar serve"; the broker may be running. It vouches for localhost, 127.0.0.1 and ::1
and for each --host, and can never vouch for another name. So adding a host makes a
new authority, which clients must trust afresh.`,
		Example: `  busbar cert > busbar-ca.pem
  busbar cert --truststore busbar.p12
  busbar cert --host broker.test --host 192.0.2.7 > busbar-ca.pem`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if folders.data == "" {
				return usagef("--data is empty")
			}
			authority, replaced, err := localca.Ensure(folders.tlsDir(), hosts)
			if err != nil {
				return err
			}
			if replaced {
				fmt.Fprintf(cmd.ErrOrStderr(), "made a new authority for %s; clients that trust the old one need this one\n",
					strings.Join(authority.Hosts(), ", "))
			}
			if trustStore != "" {
				return writeTrustStore(trustStore, authority.Root)
			}
			_, err = cmd.OutOrStdout().Write(authority.RootPEM())
			return err
		},
	}
	folders.register(cmd.Flags())
	cmd.Flags().StringSliceVar(&hosts, "host", nil, "also vouch for the host `NAME` or IP address; repeat it or use commas")
	cmd.Flags().StringVar(&trustStore, "truststore", "", "write a PKCS#12 trust store to `FILE`, with the password "+trustStorePassword)
	return cmd
}

func writeTrustStore(path string, root *x509.Certificate) error {
	// Every Java reads the legacy ciphers, and here they guard nothing.
	store, err := pkcs12.LegacyDES.EncodeTrustStoreEntries([]pkcs12.TrustStoreEntry{{Cert: root, FriendlyName: "busbar"}}, trustStorePassword)
	if err == nil {
		err = os.WriteFile(path, store, 0o644)
	}
	if err != nil {
		return fmt.Errorf("cannot write the trust store: %w", err)
	}
	return nil
}
