package guest

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// logSizes notes the terminal's size in a log, now and whenever it changes, as xterm's code for a resize. Without it
// the log could not be replayed, since a program draws for the size that it finds. The first note has a fourth number,
// which says that the terminal is new.
func logSizes(terminal, log *os.File) {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	note := func(more string) {
		// A failure makes the replay less exact, and is no reason to disturb the command.
		if size, err := unix.IoctlGetWinsize(int(terminal.Fd()), unix.TIOCGWINSZ); err == nil {
			fmt.Fprintf(log, "\x1b[8;%d;%d%st", size.Row, size.Col, more)
		}
	}
	note(";1")
	go func() {
		for range resized {
			note("")
		}
	}()
}
