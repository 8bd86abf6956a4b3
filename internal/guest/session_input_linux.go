package guest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// discardInput closes the pane of an agent that has ended to pastes, and reads what the agent has left unread.
// tmux may hold far more of that than the terminal does, so it is asked to paste a mark behind it all.
func discardInput(pane string) (err error) {
	before, err := unix.IoctlGetTermios(0, unix.TCGETS)
	if err != nil {
		return err
	}
	const patience = 100 // tenths of a second
	modes := *before
	modes.Lflag &^= unix.ICANON | unix.ECHO
	modes.Cc[unix.VMIN], modes.Cc[unix.VTIME] = 0, patience
	if err := unix.IoctlSetTermios(0, unix.TCSETS, &modes); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unix.IoctlSetTermios(0, unix.TCSETS, before)) }()
	mark := fmt.Sprint("foundry-", time.Now().UnixNano())
	if code := runTmux("set", "-p", "-t", pane, AgentPaneOption, AgentPaneClosed, ";",
		"set-buffer", "-b", mark, mark, ";", "paste-buffer", "-d", "-b", mark, "-t", pane); code != 0 {
		return fmt.Errorf("close the pane: tmux ended with exit code %d", code)
	}
	var seen []byte
	for data := make([]byte, 4<<10); !bytes.Contains(seen, []byte(mark)); {
		n, err := os.Stdin.Read(data)
		if err != nil {
			return fmt.Errorf("discard the agent's input: %w", err)
		}
		seen = append(seen[max(0, len(seen)-len(mark)):], data[:n]...)
	}
	return nil
}
