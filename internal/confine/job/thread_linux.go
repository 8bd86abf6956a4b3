package job

import (
	"encoding/json"
	"fmt"
	"io"
	"runtime"

	"foundry/internal/confine/jail"
)

// maxUnserved bounds the ports that are reported, as a command may try them all.
const maxUnserved = 1024

// prepareThread keeps the caller on its thread, and gives that thread what the command is to inherit.
// The relay's threads stay as they are.
func prepareThread(ownSockets bool, control io.Writer) error {
	runtime.LockOSThread()
	if ownSockets {
		if err := jail.CloseHostSockets(); err != nil {
			return fmt.Errorf("close the host's unix sockets with Landlock: %w", err)
		}
	}
	reports, served, unserved := json.NewEncoder(control), map[uint16]bool{}, map[uint16]bool{}
	// If foundry has gone, forwardSignals ends the command.
	err := jail.WatchConnects(func(port uint16) {
		switch {
		case served[port]:
		case jail.Listens(port):
			if served[port] = true; unserved[port] {
				_ = reports.Encode(report{Served: port})
			}
		case port != 0 && !unserved[port] && len(unserved) < maxUnserved:
			unserved[port] = true
			_ = reports.Encode(report{Unserved: port})
		}
	})
	if err != nil {
		return fmt.Errorf("watch the command's connections to localhost: %w", err)
	}
	return nil
}
