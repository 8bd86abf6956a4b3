package relay

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"time"

	"github.com/hashicorp/yamux"
)

// Argument is the one argument that the relay is started with.
const Argument = "relay"

const dialTimeout = 5 * time.Second

// Main is the relay program. It takes the arguments after the program's name,
// and serves on stdin and stdout until they end.
func Main(args []string) error {
	if len(args) != 1 || args[0] != Argument {
		return errors.New("foundry starts this program in a sandbox; it is not for use by hand")
	}
	// It only copies, and a second thread costs more in wake-ups than it gains.
	runtime.GOMAXPROCS(1)
	return Serve(stdio{os.Stdin, os.Stdout})
}

// stdio stays open until the process ends.
type stdio struct {
	io.Reader
	io.Writer
}

func (stdio) Close() error { return nil }

type server struct {
	mux   *Mux
	slots chan struct{}
}

// Serve carries out a gateway's orders until stream ends.
func Serve(stream io.ReadWriteCloser) error {
	mux, err := newMux(stream, yamux.Server, relayWindow)
	if err != nil {
		return err
	}
	s := server{mux, make(chan struct{}, MaxConnections)}
	for {
		next, err := mux.Accept()
		if errors.Is(err, io.EOF) || errors.Is(err, yamux.ErrSessionShutdown) {
			return nil
		}
		if err != nil {
			return err
		}
		go s.handle(next)
	}
}

func (s server) handle(conn *Conn) {
	defer Hangup(conn)
	request, err := Receive[Request](conn)
	switch {
	case err != nil:
	case request.Version == Version && request.Op == Listen:
		err = s.listen(conn, request)
	case request.Version == Version && request.Op == Dial:
		err = dial(conn, request)
	default:
		err = fmt.Errorf("this relay speaks version %d, and doesn't know %q of version %d", Version, request.Op, request.Version)
	}
	if err != nil {
		// If this fails too, the gateway sees the stream end.
		_ = Send(conn, Reply{Error: err.Error()})
	}
}

func dial(conn *Conn, request Request) error {
	local, err := net.DialTimeout(request.Network, request.Address, dialTimeout)
	if err != nil {
		return err
	}
	defer Hangup(local)
	if err := Send(conn, Reply{}); err != nil {
		return err
	}
	Join(conn, local)
	return nil
}

// carry waits for room, and starts use on a new stream to the gateway. After that it calls done.
func (s server) carry(id int, use func(*Conn), done func()) {
	s.slots <- struct{}{}
	go func() {
		defer func() { <-s.slots }()
		defer done()
		conn, err := s.mux.Open()
		if err != nil {
			return
		}
		defer Hangup(conn)
		if Send(conn, Accepted{id}) == nil {
			use(conn)
		}
	}()
}
