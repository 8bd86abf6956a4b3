package commands

import (
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// keyboard reads a terminal until it is stopped. A plain read would go on
// waiting after the command has ended, and take the answer to the next question.
type keyboard struct {
	terminal *os.File
	lock     sync.Mutex
	stopped  bool
}

func (k *keyboard) Read(buffer []byte) (int, error) {
	for {
		// On macOS, poll doesn't work on terminals.
		var ready unix.FdSet
		fd, patience := int(k.terminal.Fd()), unix.NsecToTimeval(time.Second.Nanoseconds())
		ready.Set(fd)
		count, err := unix.Select(fd+1, &ready, nil, nil, &patience)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return 0, err
		}
		if n, err := k.take(buffer, count > 0); n > 0 || err != nil {
			return n, err
		}
	}
}

func (k *keyboard) take(buffer []byte, ready bool) (int, error) {
	k.lock.Lock()
	defer k.lock.Unlock()
	if k.stopped {
		return 0, io.EOF
	}
	if !ready {
		return 0, nil
	}
	return k.terminal.Read(buffer)
}

func (k *keyboard) stop() {
	k.lock.Lock()
	defer k.lock.Unlock()
	k.stopped = true
}
