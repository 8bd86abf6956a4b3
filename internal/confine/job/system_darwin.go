package job

import (
	"os"
	"os/signal"
	"syscall"
)

// A process that has left the command's group outlives it.
const leavesSurvivors = true

// forbidTracing has nothing to do: the profile allows no tracing.
func forbidTracing() error { return nil }

// prepareCommand has nothing to do: the profile covers sockets, and the system's log has the refused ports.
func prepareCommand(bool) error { return nil }

// withoutTTOU lets a background process change the terminal without being stopped.
func withoutTTOU(change func() error) error {
	signal.Ignore(syscall.SIGTTOU)
	// Later children would inherit an ignored signal, but not a caught one.
	defer signal.Notify(make(chan os.Signal, 1), syscall.SIGTTOU)
	return change()
}
