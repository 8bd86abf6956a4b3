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
	evictPatience = 2 * time.Second
	retryPause    = 10 * time.Millisecond
	maxDatagram   = 4096
)

// listen serves the order's address for as long as conn is open.
func (s server) listen(conn *Conn, order Order) error {
	socket, address, err := s.bind(order)
	for began := time.Now(); order.Evict && errors.Is(err, syscall.EADDRINUSE) && time.Since(began) < evictPatience; {
		if err := evict(order.Address); err != nil {
			return err
		}
		time.Sleep(retryPause)
		socket, address, err = s.bind(order)
	}
	if err != nil {
		return err
	}
	defer Hangup(socket)
	// Without the mark all works, except that a successor can't end this relay.
	if order.Evict {
		if mark, err := net.Listen("unix", markOf(address)); err == nil {
			defer Hangup(mark)
		}
	}
	if err := Send(conn, Reply{Address: address}); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, conn)
	return err
}

// markOf names the abstract socket by which the holder of an address is found.
func markOf(address string) string { return "@foundry-relay/" + address }

func (s server) bind(order Order) (socket io.Closer, address string, err error) {
	if order.Network == "udp" {
		packets, err := net.ListenPacket(order.Network, order.Address)
		if err != nil {
			return nil, "", err
		}
		go s.answer(packets, order.ID)
		return packets, packets.LocalAddr().String(), nil
	}
	listener, err := listenStream(order)
	if err != nil {
		return nil, "", err
	}
	go s.accept(listener, order)
	return listener, listener.Addr().String(), nil
}

func listenStream(order Order) (net.Listener, error) {
	if order.Network != "unix" {
		return net.Listen(order.Network, order.Address)
	}
	if err := os.Remove(order.Address); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := net.Listen(order.Network, order.Address)
	if err != nil {
		return nil, err
	}
	// The agent has another uid.
	if err := os.Chmod(order.Address, fs.ModePerm); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func (s server) accept(listener net.Listener, order Order) {
	// The relay has no log.
	listener = Retrying(listener, func(error) {})
	for {
		local, err := listener.Accept()
		if err != nil {
			return
		}
		if order.To != "" {
			go bridge(local, order.To)
			continue
		}
		s.carry(order.ID, func(conn *Conn) { Join(conn, local) }, func() { Hangup(local) })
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

// answer carries datagrams. One that is lost is sent again by its client.
func (s server) answer(packets net.PacketConn, id int) {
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
		s.carry(id, func(conn *Conn) {
			if WriteFrame(conn, query) != nil {
				return
			}
			if reply, err := ReadFrame(conn); err == nil {
				_, _ = packets.WriteTo(reply, from)
			}
		}, func() {})
	}
}
