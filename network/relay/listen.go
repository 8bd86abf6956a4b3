package relay

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"syscall"
	"time"
)

const (
	evictTimeout = 2 * time.Second
	retryPause   = 10 * time.Millisecond
	maxDatagram  = 4096
)

// listen serves the request's address for as long as conn is open.
func (s server) listen(conn *Conn, request Request) error {
	socket, address, err := s.bind(request)
	for began := time.Now(); request.Evict && errors.Is(err, syscall.EADDRINUSE) && time.Since(began) < evictTimeout; {
		if err := evict(request.Address); err != nil {
			return err
		}
		time.Sleep(retryPause)
		socket, address, err = s.bind(request)
	}
	if err != nil {
		return err
	}
	defer Hangup(socket)
	// Without this socket all works, except that a successor can't end this relay.
	if request.Evict {
		if owner, err := net.Listen("unix", ownerSocket(address)); err == nil {
			defer Hangup(owner)
		}
	}
	if err := Send(conn, Reply{Address: address}); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, conn)
	return err
}

// ownerSocket names the abstract socket by which the holder of an address is found.
func ownerSocket(address string) string { return "@foundry-relay/" + address }

func (s server) bind(request Request) (socket io.Closer, address string, err error) {
	if request.Network == "udp" {
		packets, err := net.ListenPacket(request.Network, request.Address)
		if err != nil {
			return nil, "", err
		}
		go s.serveDatagrams(packets, request.ID)
		return packets, packets.LocalAddr().String(), nil
	}
	listener, err := listenStream(request)
	if err != nil {
		return nil, "", err
	}
	go s.accept(listener, request)
	return listener, listener.Addr().String(), nil
}

func listenStream(request Request) (net.Listener, error) {
	if request.Network != "unix" {
		return net.Listen(request.Network, request.Address)
	}
	if err := os.Remove(request.Address); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := net.Listen(request.Network, request.Address)
	if err != nil {
		return nil, err
	}
	// The agent has another uid.
	if err := os.Chmod(request.Address, fs.ModePerm); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func (s server) accept(listener net.Listener, request Request) {
	// The relay has no log.
	listener = Retrying(listener, func(error) {})
	for {
		local, err := listener.Accept()
		if err != nil {
			return
		}
		if request.To != "" {
			go bridge(local, request.To)
			continue
		}
		arrival := Accepted{ID: request.ID}
		if from, ok := local.RemoteAddr().(*net.TCPAddr); ok {
			arrival.From = from.AddrPort().Port()
		}
		s.openStream(arrival, func(conn *Conn) { Join(conn, local) }, func() { Hangup(local) })
	}
}

// bridge joins a connection to an address in the sandbox's own network. Where
// nothing listens, the client sees its connection close.
func bridge(local net.Conn, address string) {
	defer Hangup(local)
	if service, err := net.DialTimeout("tcp", address, dialTimeout); err == nil {
		defer Hangup(service)
		Join(local, service)
	}
}

// serveDatagrams carries datagrams. One that is lost is sent again by its client.
func (s server) serveDatagrams(packets net.PacketConn, id int) {
	buffer := make([]byte, maxDatagram)
	for {
		n, from, err := packets.ReadFrom(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(retryPause)
			continue
		}
		query := bytes.Clone(buffer[:n])
		s.openStream(Accepted{ID: id}, func(conn *Conn) {
			if WriteFrame(conn, query) != nil {
				return
			}
			if reply, err := ReadFrame(conn); err == nil {
				_, _ = packets.WriteTo(reply, from)
			}
		}, func() {})
	}
}

// Retrying returns a listener whose Accept fails only once it is closed. Other failures, such as a lack of
// descriptors, pass with time, and their clients wait meanwhile. warn gets the first of each run of them.
func Retrying(listener net.Listener, warn func(error)) net.Listener { return retrying{listener, warn} }

type retrying struct {
	net.Listener
	warn func(error)
}

func (r retrying) Accept() (net.Conn, error) {
	for first := true; ; first = false {
		conn, err := r.Listener.Accept()
		if err == nil || errors.Is(err, net.ErrClosed) {
			return conn, err
		}
		if first {
			r.warn(err)
		}
		time.Sleep(retryPause)
	}
}
