package jail

import (
	"net"
	"testing"
)

func TestListensSeesAServerForAsLongAsItIsThere(t *testing.T) {
	server, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	port := server.Addr().(*net.TCPAddr).AddrPort().Port()
	if !Listens(port) {
		t.Error("the server was not seen")
	}
	if err := server.Close(); err != nil || Listens(port) {
		t.Errorf("the server is still seen, or did not close: %v", err)
	}
}
