package relay

import (
	"errors"
	"os"
	"syscall"
)

// evict ends the relay that holds address. The kernel says who that is, so
// it works on one that is stuck, and never hits another user's process.
func evict(address string) (err error) {
	socket, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_NONBLOCK|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, syscall.Close(socket)) }()
	if owned := syscall.Connect(socket, &syscall.SockaddrUnix{Name: ownerSocket(address)}) == nil; !owned {
		return nil
	}
	peer, err := syscall.GetsockoptUcred(socket, syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	if err != nil {
		return err
	}
	if int(peer.Uid) != os.Getuid() || peer.Pid <= 0 || int(peer.Pid) == os.Getpid() {
		return nil
	}
	if err := syscall.Kill(int(peer.Pid), syscall.SIGKILL); !errors.Is(err, syscall.ESRCH) {
		return err
	}
	return nil
}
