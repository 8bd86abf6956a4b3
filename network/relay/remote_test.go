package relay

import (
	"crypto/tls"
	"io"
	"net"
	"testing"
)

func TestOnlyThePinnedKeysTalkAndANewConnectionEndsTheLast(t *testing.T) {
	keys := make([]tls.Certificate, 3)
	for i := range keys {
		var err error
		if keys[i], err = NewKey(); err != nil {
			t.Fatal(err)
		}
	}
	server, gateway, stranger := keys[0], keys[1], keys[2]
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	echo := func(conn net.Conn) { _, _ = io.Copy(conn, conn) }
	go ServePinned(listener, Pinned(server, FingerprintOf(gateway.Leaf)), echo)
	dial := func(own, peer tls.Certificate) net.Conn {
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { Hangup(conn) })
		return tls.Client(conn, Pinned(own, FingerprintOf(peer.Leaf)))
	}
	echoes := func(conn net.Conn) bool {
		_, unsent := conn.Write([]byte{1})
		_, unread := conn.Read(make([]byte, 1))
		return unsent == nil && unread == nil
	}
	first := dial(gateway, server)
	if !echoes(first) {
		t.Fatal("the pinned key is refused")
	}
	if echoes(dial(stranger, server)) || echoes(dial(gateway, stranger)) {
		t.Error("another key is taken")
	}
	if !echoes(first) {
		t.Error("a stranger has ended the connection")
	}
	if !echoes(dial(gateway, server)) || echoes(first) {
		t.Error("the second connection has not replaced the first")
	}
}
