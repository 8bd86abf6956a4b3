package guest

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"slices"
	"testing"
)

func TestListeningPortsAreTheUsersOwnThatLocalhostLeadsTo(t *testing.T) {
	ports := map[string]uint16{}
	for _, address := range []string{"127.0.0.1:0", "127.0.0.11:0"} {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		ports[address] = listener.Addr().(*net.TCPAddr).AddrPort().Port()
	}
	listening := func(uid int) []uint16 {
		table, err := os.Open("/proc/net/tcp")
		if err != nil {
			t.Fatal(err)
		}
		found, err := listeningPorts(table, uid)
		if err := errors.Join(err, table.Close()); err != nil {
			t.Fatal(err)
		}
		return found
	}
	own, others := listening(os.Getuid()), listening(os.Getuid()+1)
	if served := ports["127.0.0.1:0"]; !slices.Contains(own, served) || slices.Contains(others, served) ||
		slices.Contains(own, ports["127.0.0.11:0"]) {
		t.Errorf("of %v, the user has %v, and another %v", ports, own, others)
	}
	for text, want := range map[string]string{
		"00000000000000000000000001000000:0BB8": "[::1]:3000", "00000000:0050": "0.0.0.0:80",
		"0000000000000000FFFF00000100007F:0050": "[::ffff:127.0.0.1]:80", "x": "invalid AddrPort",
	} {
		if got, err := parseSocketAddress(text); got.String() != want {
			t.Errorf("%s is %s, want %s: %v", text, got, want, err)
		}
	}
}

func TestAProcessIsRelatedToItsParentsAndChildrenButNotToItsSiblings(t *testing.T) {
	var children []int
	for range 2 {
		child := exec.Command("sleep", "600")
		if err := child.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			if err := child.Process.Kill(); err != nil || child.Wait() == nil {
				t.Errorf("end sleep: %v", err)
			}
		})
		children = append(children, child.Process.Pid)
	}
	all := func() []int { return append([]int{os.Getppid(), os.Getpid()}, children...) }
	if got := unrelatedTo(children[0], all()); !slices.Equal(got, children[1:]) {
		t.Errorf("of %v, %v are unrelated to the first child", all(), got)
	}
	if got := unrelatedTo(os.Getppid(), all()); len(got) != 0 {
		t.Errorf("of %v, %v are unrelated to the first", all(), got)
	}
}
