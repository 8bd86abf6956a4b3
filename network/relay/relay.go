package relay

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/hashicorp/yamux"
)

// Argument is the one argument that the relay is started with.
const Argument = "relay"

const dialTimeout = 5 * time.Second

// Stdio is the stream of a program that the back end has started.
func Stdio() io.ReadWriteCloser { return stdio{os.Stdin, os.Stdout} }

// stdio stays open until the process ends.
type stdio struct {
	io.Reader
	io.Writer
}

func (stdio) Close() error { return nil }

type server struct {
	mux   *Mux
	slots chan struct{}
	guest func(*Conn)
}

// Serve carries out the host's requests until stream ends. guest serves each call to the guest, from its Reply on,
// and is nil where there is none.
func Serve(stream io.ReadWriteCloser, guest func(*Conn)) error {
	mux, err := NewServerMux(stream)
	if err != nil {
		return err
	}
	s := server{mux, make(chan struct{}, MaxConnections), guest}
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
	case request.Version == Version && request.Op == Guest && s.guest != nil:
		s.guest(conn)
	case request.Version == Version && request.Op == Detach && s.guest != nil:
		err = detach(conn, request)
	default:
		err = fmt.Errorf("this relay speaks version %d, and doesn't know %q of version %d",
			Version, request.Op, request.Version)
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

// openStream waits for room, and starts use on a new stream to the gateway. After that it calls done.
func (s server) openStream(arrival Accepted, use func(*Conn), done func()) {
	s.slots <- struct{}{}
	go func() {
		defer func() { <-s.slots }()
		defer done()
		conn, err := s.mux.Open()
		if err != nil {
			return
		}
		defer Hangup(conn)
		if Send(conn, arrival) == nil {
			use(conn)
		}
	}()
}
