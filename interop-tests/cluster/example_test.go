//go:build linux

package cluster

import (
	"bufio"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/busbar-mq/busbar/interop-tests/harness"
	"github.com/busbar-mq/busbar/interop-tests/peers"
)

// The steps are those of the example's README. It takes a run of ports, so it has an IP address to itself.
func TestExample(t *testing.T) {
	t.Parallel()
	const host = "127.0.0.9"
	first := must(strconv.Atoi(freePort(t)))(t)
	script := exec.CommandContext(harness.Patient(t), "../../examples/cluster/start.sh")
	script.Env = append(peers.Environment(), "BUSBAR="+harness.Binary(), "DIR="+t.TempDir(),
		"HOST_IP="+host, "PORT="+strconv.Itoa(first), "PEER_PORT="+strconv.Itoa(first+3))
	script.Stderr, script.SysProcAttr = t.Output(), &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	script.Cancel = func() error { return syscall.Kill(-script.Process.Pid, syscall.SIGKILL) }
	lines := bufio.NewScanner(must(script.StdoutPipe())(t))
	check(t, script.Start())

	r, processes := &rig{t: t}, map[*node]*os.Process{}
	for lines.Scan() && !strings.Contains(lines.Text(), "ready") {
		said := regexp.MustCompile(`^node (.) is process (\d+), at amqp://.*:(\d+)$`).FindStringSubmatch(lines.Text())
		n := r.add(said[1])
		n.ip, n.clientPort = host, said[3]
		processes[n] = must(os.FindProcess(must(strconv.Atoi(said[2]))(t)))(t)
	}
	r.named("a").run("send", "orders", "hello")
	leader, follower, _ := r.roles()
	check(t, processes[leader].Kill())
	expectExit(t, follower.command("receive", "orders", "--timeout=1m"), 0, "hello")

	check(t, syscall.Kill(-script.Process.Pid, syscall.SIGINT)) // as a terminal does
	check(t, script.Wait())
	for _, n := range r.nodes {
		if conn, err := net.Dial("tcp", n.address()); err == nil {
			conn.Close()
			t.Errorf("node %s still runs", n.name)
		}
	}
}
