package relay

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"
)

// DetachedArgument follows Argument for a relay that serves a remote gateway. It outlives the one that starts it.
const DetachedArgument = "detached"

const (
	handshakeTimeout = 20 * time.Second
	// detachedOwner stands for the address of whichever relay is detached, so that there is only one.
	detachedOwner = "detached"
)

// detach starts a detached relay, and passes on its reply.
func detach(conn *Conn, request Request) (err error) {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	syscall.CloseOnExec(pair[0])
	ours, theirs := os.NewFile(uintptr(pair[0]), "relay"), os.NewFile(uintptr(pair[1]), "relay")
	defer Hangup(ours)
	// It holds none of this process's own streams, which the back end would wait for.
	process, err := os.StartProcess(self, []string{os.Args[0], Argument, DetachedArgument}, &os.ProcAttr{
		Files: []*os.File{theirs, theirs}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err = errors.Join(err, theirs.Close()); err != nil {
		return err
	}
	go func() { _, _ = process.Wait() }() // It ends only by being killed.
	if err := Send(ours, request); err != nil {
		return err
	}
	reply, err := Receive[Reply](ours)
	if err != nil {
		return fmt.Errorf("the detached relay didn't answer: %w", err)
	}
	return Send(conn, reply)
}

// ServeDetached is the life of a detached relay. parent brings its Request, and takes its Reply.
func ServeDetached(parent io.ReadWriter) error {
	request, err := Receive[Request](parent)
	if err != nil {
		return err
	}
	key, err := NewKey()
	var listener net.Listener
	if err = errors.Join(err, evict(detachedOwner)); err == nil {
		listener, err = net.Listen("tcp", request.Address)
	}
	if err != nil {
		return errors.Join(err, Send(parent, Reply{Error: err.Error()}))
	}
	// The evicted one may hold the name for a moment. Without it all works, but a successor can't end this one.
	for began := time.Now(); time.Since(began) < evictTimeout; time.Sleep(retryPause) {
		if owner, err := net.Listen("unix", ownerSocket(detachedOwner)); err == nil {
			defer Hangup(owner)
			break
		}
	}
	if err := Send(parent, Reply{Address: listener.Addr().String(), Key: FingerprintOf(key.Leaf)}); err != nil {
		return err
	}
	// A gateway runs no commands, so it gets no way to the guest. The relay has no log.
	ServePinned(listener, Pinned(key, request.Key), func(conn net.Conn) { _ = Serve(conn, nil) })
	return nil
}

// ServePinned serves one peer at a time, until the listener is closed. A new connection that has shown the pinned key
// ends the one before it, which may only seem alive. serve must return once its connection is closed.
func ServePinned(listener net.Listener, config *tls.Config, serve func(net.Conn)) {
	closed, stop := context.WithCancel(context.Background())
	admitted := make(chan net.Conn)
	go func() {
		defer stop()
		for listener := Retrying(listener, func(error) {}); ; {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go admit(closed, tls.Server(conn, config), admitted)
		}
	}()
	for end := func() {}; ; {
		select {
		case <-closed.Done():
			end()
			return
		case conn := <-admitted:
			end()
			over := make(chan struct{})
			end = func() { Hangup(conn); <-over }
			go func() {
				defer close(over)
				defer Hangup(conn)
				serve(conn)
			}()
		}
	}
}

func admit(ctx context.Context, conn *tls.Conn, admitted chan<- net.Conn) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	if conn.HandshakeContext(ctx) == nil {
		select {
		case admitted <- conn:
			return
		case <-ctx.Done():
		}
	}
	Hangup(conn)
}
