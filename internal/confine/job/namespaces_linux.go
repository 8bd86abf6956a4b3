package job

import (
	"errors"
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"

	"foundry/internal/confine/jail"
)

// prepareCommand does what must come before the command's start, on the goroutine that will start it.
func prepareCommand(ownSockets bool) error {
	if ownSockets {
		// The command inherits this from the thread. The relay's threads stay as they are.
		runtime.LockOSThread()
		if err := jail.CloseHostSockets(); err != nil {
			return fmt.Errorf("close the host's unix sockets with Landlock: %w", err)
		}
	}
	return sendNamespaces()
}

// sendNamespaces leaves out those that the system doesn't show.
func sendNamespaces() (err error) {
	var namespaces []int
	for _, name := range []string{"net", "mnt"} {
		if descriptor, err := unix.Open("/proc/self/ns/"+name, unix.O_RDONLY|unix.O_CLOEXEC, 0); err == nil {
			namespaces = append(namespaces, descriptor)
		}
	}
	err = unix.Sendmsg(controlDescriptor, []byte{'\n'}, unix.UnixRights(namespaces...), nil, unix.MSG_NOSIGNAL)
	if errors.Is(err, unix.EPIPE) {
		err = nil
	}
	return errors.Join(err, closeAll(namespaces))
}

// WithNamespaces lends use the supervisor's namespaces, before Run. The error is errors.ErrUnsupported if it has none.
func (j *Job) WithNamespaces(use func(network, mounts jail.Namespace)) error {
	const count, descriptorSize = 2, 4
	control, err := j.control.SyscallConn()
	if err != nil {
		return err
	}
	rights, size := make([]byte, unix.CmsgSpace(count*descriptorSize)), 0
	waitErr := control.Read(func(socket uintptr) bool {
		_, size, _, _, err = unix.Recvmsg(int(socket), make([]byte, 1), rights, unix.MSG_CMSG_CLOEXEC)
		return !errors.Is(err, unix.EAGAIN)
	})
	if err := errors.Join(waitErr, err); err != nil {
		return err
	}
	var namespaces []int
	messages, err := unix.ParseSocketControlMessage(rights[:size])
	if len(messages) == 1 {
		namespaces, err = unix.ParseUnixRights(&messages[0])
	}
	if len(namespaces) != count {
		return errors.Join(errors.ErrUnsupported, err, closeAll(namespaces))
	}
	use(jail.Namespace(namespaces[0]), jail.Namespace(namespaces[1]))
	return closeAll(namespaces)
}

func closeAll(descriptors []int) (err error) {
	for _, descriptor := range descriptors {
		err = errors.Join(err, unix.Close(descriptor))
	}
	return err
}
