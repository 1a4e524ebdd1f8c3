//go:build linux

package peers

import (
	"context"
	_ "embed" // for the files that start the peers
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
)

// The releases that are installed.
const (
	ArtemisVersion = "2.57.0"
	ClassicVersion = "6.3.3"
	QpidVersion    = "2.10.0"
)

var (
	//go:embed files/StartArtemis.java
	artemisSource string
	//go:embed files/broker.xml
	artemisConfig string
	//go:embed files/StartClassic.java
	classicSource string
)

// Peer is a broker that runs on Java and needs no login. It creates queues and topics
// on use; over STOMP their names start with /queue/ and /topic/.
type Peer struct {
	Name string
	JavaProgram
	// Launch starts the broker for a server, on the store that an earlier launch left, and does not wait for it.
	Launch func(s *Server, jvmOptions ...string) error
}

var artemisProgram = JavaProgram{
	Class: "StartArtemis", Source: artemisSource, Version: ArtemisVersion,
	Artifacts: []string{
		"org.apache.artemis:artemis-jakarta-server", "org.apache.artemis:artemis-amqp-protocol", "org.apache.artemis:artemis-stomp-protocol",
	},
	// The libaio binding loads only from outside its jar.
	unpack: func(ctx context.Context, home string) error {
		jar, err := FindOne(home, "activemq-artemis-native-*.jar")
		if err != nil {
			return err
		}
		return RunTool(ctx, home, "jar", "--extract", "--file", jar, "lib")
	},
}

// Artemis is Apache ActiveMQ Artemis. Its log has "journal=ASYNCIO" if it found libaio.
var Artemis = Peer{"artemis", artemisProgram, func(s *Server, jvmOptions ...string) error {
	const acceptor = `<acceptor name="%s">tcp://%s?%sprotocols=AMQP;useEpoll=true;amqpCredits=1000;amqpLowCredits=300;` +
		`tcpSendBufferSize=1048576;tcpReceiveBufferSize=1048576</acceptor>`
	acceptors := fmt.Sprintf(acceptor, "amqp", s.Address, "")
	if s.TLSAddress != "" {
		acceptors += fmt.Sprintf(acceptor, "amqps", s.TLSAddress, "sslEnabled=true;keyStorePath="+Keystore+";keyStorePassword="+KeystorePassword+";")
	}
	config := strings.NewReplacer("AMQP_ACCEPTORS", acceptors, "STOMP_ADDRESS", s.STOMPAddress).Replace(artemisConfig)
	if err := WriteFiles(s.Dir, map[string]string{"broker.xml": config}); err != nil {
		return err
	}
	machine := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
	// These are the options that "artemis create" gives a broker.
	return s.Spawn(nil, artemisProgram.Command(append([]string{
		"-Xms512M", "-Xmx2G", "-XX:+UseG1GC", "-XX:AutoBoxCacheMax=20000", "--add-opens=java.base/jdk.internal.misc=ALL-UNNAMED",
		"-Djava.library.path=" + filepath.Join(artemisProgram.home(), "lib", "linux-"+machine),
	}, jvmOptions...)...)...)
}}

var classicProgram = JavaProgram{
	Class: "StartClassic", Source: classicSource, Version: ClassicVersion,
	Artifacts: []string{
		"org.apache.activemq:activemq-broker", "org.apache.activemq:activemq-kahadb-store",
		"org.apache.activemq:activemq-amqp", "org.apache.activemq:activemq-stomp",
	},
}

// Classic is Apache ActiveMQ Classic.
var Classic = Peer{"classic", classicProgram, func(s *Server, jvmOptions ...string) error {
	// With Nagle's algorithm on, a request and its reply would take 50 ms.
	const options = "?transport.tcpNoDelay=true"
	jvmOptions = append([]string{"-Xmx2G"}, jvmOptions...)
	var urls []string
	if s.TLSAddress != "" {
		jvmOptions = append(jvmOptions, "-Djavax.net.ssl.keyStore="+Keystore, "-Djavax.net.ssl.keyStorePassword="+KeystorePassword)
		urls = append(urls, "amqp+ssl://"+s.TLSAddress+options)
	}
	// Connectors start in order, so the others are ready once AMQP is.
	urls = append(urls, "stomp://"+s.STOMPAddress+options, "amqp://"+s.Address+options)
	return s.Spawn(nil, append(classicProgram.Command(jvmOptions...), urls...)...)
}}
