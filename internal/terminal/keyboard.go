package terminal

import (
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// passKeys makes a terminal pass on each key as it is typed, with no echo, for a line editor.
// Unlike in raw mode, Ctrl-C and Ctrl-Z still send their signals.
func passKeys(terminal *os.File, request uint) (restore func() error, err error) {
	fd := int(terminal.Fd())
	before, err := unix.IoctlGetTermios(fd, getModes)
	if err != nil {
		return nil, err
	}
	modes := *before
	modes.Lflag &^= unix.ICANON | unix.ECHO
	modes.Cc[unix.VMIN], modes.Cc[unix.VTIME] = 1, 0
	restore = func() error { return unix.IoctlSetTermios(fd, setModes, before) }
	return restore, unix.IoctlSetTermios(fd, request, &modes)
}

// Keyboard reads a terminal until it is stopped. A plain read would go on
// waiting after the command has ended, and take the answer to the next question.
type Keyboard struct {
	terminal *os.File
	fd       int
	oneByOne bool
	lock     sync.Mutex
	stopped  bool
}

// NewKeyboard returns a reader of terminal.
func NewKeyboard(terminal *os.File) *Keyboard {
	return &Keyboard{terminal: terminal, fd: int(terminal.Fd())}
}

func (k *Keyboard) Read(buffer []byte) (int, error) {
	for {
		// On macOS, poll doesn't work on terminals.
		var ready unix.FdSet
		ready.Set(k.fd)
		timeout := unix.NsecToTimeval(time.Second.Nanoseconds())
		count, err := unix.Select(k.fd+1, &ready, nil, nil, &timeout)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return 0, err
		}
		if n, err := k.take(buffer, count > 0); n > 0 || err != nil {
			return n, err
		}
	}
}

func (k *Keyboard) take(buffer []byte, ready bool) (int, error) {
	k.lock.Lock()
	defer k.lock.Unlock()
	switch {
	case k.stopped:
		return 0, io.EOF
	case len(buffer) == 0:
		return 0, io.ErrShortBuffer
	case !ready:
		return 0, nil
	case k.oneByOne:
		buffer = buffer[:1]
	}
	return k.terminal.Read(buffer)
}

// Stop makes a Read that waits, and every later one, return io.EOF.
func (k *Keyboard) Stop() {
	k.lock.Lock()
	defer k.lock.Unlock()
	k.stopped = true
}
