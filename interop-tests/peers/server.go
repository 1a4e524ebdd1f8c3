//go:build linux

package peers

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/busbar-mq/busbar/protocols/amqp/client"
)

const (
	// Loopback is the only address that servers listen on.
	Loopback = "127.0.0.1"
	// Keystore is a PKCS #12 file with a server's certificate and key.
	Keystore = "keystore.p12"
	// KeystorePassword opens it.
	KeystorePassword = "busbar"
	// StartTimeout is how long a server may take to start.
	StartTimeout = 2 * time.Minute
)

// Server is a broker's processes, with a folder and ports of their own.
type Server struct {
	Name string
	Dir  string
	// Address is for AMQP.
	Address, STOMPAddress string
	User, Password        string
	// TLSAddress, unless empty, is for AMQP in TLS. Dir must then hold a [Keystore].
	TLSAddress string

	processes []process
}

// process leads a process group, so that its children can be measured and killed with it.
type process struct {
	pid    int
	exited chan struct{}
}

// NewServer picks ports, and makes a folder inside parent.
func NewServer(name, parent string) (*Server, error) {
	ports, err := FreePorts(2)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(parent, "run-"+name+"-")
	return &Server{Name: name, Dir: dir, Address: net.JoinHostPort(Loopback, ports[0]), STOMPAddress: net.JoinHostPort(Loopback, ports[1])}, err
}

// FreePorts returns ports that nothing listens on. They are below those that Linux
// hands out by itself, so that nobody is given one while its broker starts or is down.
func FreePorts(n int) (ports []string, err error) {
	const lowest, highest, attempts = 10_000, 32_000, 100
	for range attempts {
		port := strconv.Itoa(lowest + rand.IntN(highest-lowest))
		var listener net.Listener
		if listener, err = net.Listen("tcp", net.JoinHostPort(Loopback, port)); err != nil {
			continue
		}
		defer listener.Close() // held to the end, so that the ports differ
		if ports = append(ports, port); len(ports) == n {
			return ports, nil
		}
	}
	return nil, fmt.Errorf("found no free port: %w", err)
}

// Store returns a folder for the broker's data.
func (s *Server) Store() string { return filepath.Join(s.Dir, "store") }

func (s *Server) logPath() string { return filepath.Join(s.Dir, "output.log") }

// Log returns all that the processes have printed.
func (s *Server) Log() string {
	text, _ := os.ReadFile(s.logPath()) // without a log there is just less to say
	return string(text)
}

// URL returns the AMQP URL, with the login.
func (s *Server) URL() string {
	u := url.URL{Scheme: "amqp", Host: s.Address}
	if s.User != "" {
		u.User = url.UserPassword(s.User, s.Password)
	}
	return u.String()
}

// Environment is ours without the variables that would change what busbar does.
func Environment() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "BUSBAR_") })
}

// Spawn starts a process, which dies with ours at the latest.
func (s *Server) Spawn(env []string, command ...string) error {
	output, err := os.OpenFile(s.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer output.Close()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.Dir, append(Environment(), env...), output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return err
	}
	p := process{cmd.Process.Pid, make(chan struct{})}
	s.processes = append(s.processes, p)
	go func() {
		_ = cmd.Wait() // a broker only ever ends by being killed or by failing
		close(p.exited)
	}()
	return nil
}

// Await repeats a probe until it succeeds, for as long as the latest process lives.
func (s *Server) Await(ctx context.Context, probe func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, StartTimeout)
	defer cancel()
	for {
		err := probe(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-time.After(2 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("%s did not start: %w", s.Name, err)
		case <-s.processes[len(s.processes)-1].exited:
			return fmt.Errorf("%s did not start: %s", s.Name, Tail(s.Log()))
		}
	}
}

// SpeaksAMQP is a probe that logs in.
func (s *Server) SpeaksAMQP(ctx context.Context) error {
	conn, err := client.Dial(ctx, s.URL())
	if err != nil {
		return err
	}
	return conn.Close(ctx)
}

// PIDs returns the IDs of the processes that were spawned, which are also those of their groups.
func (s *Server) PIDs() (pids []int) {
	for _, p := range s.processes {
		pids = append(pids, p.pid)
	}
	return pids
}

// Kill is kill -9.
func (s *Server) Kill() {
	for _, p := range slices.Backward(s.processes) {
		_ = syscall.Kill(-p.pid, syscall.SIGKILL) // fails only if the group is gone
		<-p.exited
	}
	s.processes = nil
}

// Remove kills the server and deletes its folder.
func (s *Server) Remove() {
	s.Kill()
	os.RemoveAll(s.Dir)
}

// Tail returns the end of a program's output as one line.
func Tail(output string) string {
	line := strings.Join(strings.Fields(output), " ")
	return strings.ToValidUTF8(line[max(len(line)-400, 0):], "")
}
