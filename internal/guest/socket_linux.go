package guest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
	"time"

	"foundry/network/relay"
)

// serveRelays serves the connections that come from another user than the agent's, which is only ever a relay. An agent
// that could call the guest would start commands that no time-out ends, or leave a read-only container.
func serveRelays(listener net.Listener, agentUID int, inPod bool, serve func(net.Conn)) {
	// The guest has no log.
	listener = relay.Retrying(listener, func(error) {})
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			// A process of another container has no id in this one. In a pod, the only other one is the relay's.
			if peer, err := peerOf(conn); err != nil || int(peer.Uid) == agentUID || peer.Pid == 0 && !inPod {
				relay.Hangup(conn)
			} else {
				serve(conn)
			}
		}()
	}
}

// joinGuest is the relay's part in a call. It joins conn to the process pid, and to nobody else who holds the socket.
func joinGuest(conn *relay.Conn, socket string, pid int) {
	guest, err := dialGuest(socket, pid)
	if err != nil {
		// If this fails too, the client sees the stream end.
		_ = relay.Send(conn, relay.Reply{Guest: Version, Error: err.Error()})
		return
	}
	relay.Join(conn, guest)
}

func dialGuest(socket string, pid int) (net.Conn, error) {
	// The guest may be starting, or the agent may have filled its backlog.
	passing := func(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.EAGAIN) }
	conn, err := net.Dial("unix", socket)
	for began := time.Now(); passing(err) && time.Since(began) <= gatewayTimeout; {
		time.Sleep(time.Millisecond)
		conn, err = net.Dial("unix", socket)
	}
	if err != nil {
		return nil, err
	}
	peer, err := peerOf(conn)
	if err == nil && !isThreadOf(pid, int(peer.Pid)) {
		err = fmt.Errorf("process %d poses as the guest", peer.Pid)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// isThreadOf is for gVisor, which names a peer by its thread. The kernel looks for the thread before it checks rights.
func isThreadOf(process, thread int) bool {
	return thread == process || errors.Is(syscall.Tgkill(process, thread, 0), syscall.EPERM)
}

func peerOf(conn net.Conn) (peer *syscall.Ucred, err error) {
	err = withDescriptor(conn.(*net.UnixConn), func(fd int) (err error) {
		peer, err = syscall.GetsockoptUcred(fd, syscall.SOL_SOCKET, syscall.SO_PEERCRED)
		return err
	})
	// An older gVisor answers with the caller's own ids.
	if err == nil && int(peer.Pid) == os.Getpid() {
		return exchangeCredentials(conn.(*net.UnixConn))
	}
	return peer, err
}

// exchangeCredentials has each end send one byte, with ids that the kernel vouches for.
func exchangeCredentials(conn *net.UnixConn) (*syscall.Ucred, error) {
	own := &syscall.Ucred{Pid: int32(os.Getpid()), Uid: uint32(os.Getuid()), Gid: uint32(os.Getgid())}
	err := withDescriptor(conn, func(fd int) error {
		return syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_PASSCRED, 1)
	})
	if err = errors.Join(err, conn.SetDeadline(time.Now().Add(gatewayTimeout))); err != nil {
		return nil, err
	}
	if _, _, err := conn.WriteMsgUnix([]byte{0}, syscall.UnixCredentials(own), nil); err != nil {
		return nil, err
	}
	control := make([]byte, syscall.CmsgSpace(syscall.SizeofUcred))
	_, size, _, _, err := conn.ReadMsgUnix(make([]byte, 1), control)
	if err = errors.Join(err, conn.SetDeadline(time.Time{})); err != nil {
		return nil, err
	}
	messages, err := syscall.ParseSocketControlMessage(control[:size])
	if err != nil || len(messages) != 1 {
		return nil, errors.Join(errors.New("the kernel doesn't say who is at the socket"), err)
	}
	return syscall.ParseUnixCredentials(&messages[0])
}
