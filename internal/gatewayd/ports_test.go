package gatewayd

import (
	"io"
	"log"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"foundry/network"
	"foundry/network/gateway"
)

// starved is a listener in a process that is out of descriptors for a while.
type starved struct {
	net.Listener
	failures int
}

func (s *starved) Accept() (net.Conn, error) {
	if s.failures--; s.failures >= 0 {
		return nil, syscall.EMFILE
	}
	return s.Listener.Accept()
}

func TestAForwardedPortOutlastsALackOfDescriptors(t *testing.T) {
	var said strings.Builder
	config := gateway.Config{Settings: Settings{Mode: network.None}, Getenv: os.Getenv}
	d := &forwarder{log: log.New(&said, "", 0), gateway: must(gateway.New(config))}
	listener, ended := must(net.Listen("tcp", "127.0.0.1:0")), make(chan struct{})
	go func() { d.serve(&starved{listener, 3}, 8000); close(ended) }()

	// With no relay, a connection that is accepted is closed.
	conn := must(net.Dial("tcp", listener.Addr().String()))
	check(t, conn.SetDeadline(time.Now().Add(20*time.Second)))
	_, err := io.ReadAll(conn)
	check(t, err)
	check(t, conn.Close())
	check(t, listener.Close())
	<-ended
	if strings.Count(said.String(), "too many open files") != 1 {
		t.Errorf("want the cause logged once, got %q", said.String())
	}
}
