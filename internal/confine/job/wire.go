// Package job runs a command under a supervisor inside its confinement, so that
// the terminal, signals and exit code behave as they would without one.
// It holds no policy, and confines nothing itself.
//
// The command has a process group of its own, since in foundry's it could signal
// the host's processes with kill(0). It keeps the real terminal, and is made its
// foreground as a shell would do it.
package job

import "syscall"

// Argument starts the foundry binary as the supervisor.
const Argument = "supervise"

// The descriptors that the supervisor inherits.
const (
	controlDescriptor = 3 + iota
	// The wrapper keeps descriptor 2 for its own complaints.
	stderrDescriptor
	relayDescriptor
	// ExtraDescriptor is where the wrapper finds Wrapper.Extra.
	ExtraDescriptor
)

// request goes to the supervisor. The first one starts the command, and later ones signal it.
type request struct {
	// Bytes, since JSON would change text that isn't UTF-8.
	Args [][]byte `json:"args,omitempty"`
	Env  [][]byte `json:"env,omitempty"`

	Signal syscall.Signal `json:"signal,omitempty"`
	// Foreground gives the command the terminal first.
	Foreground bool `json:"foreground,omitempty"`
}

// report comes from the supervisor, and has one field set.
type report struct {
	// StartErrno is why the command could not be started.
	StartErrno syscall.Errno  `json:"unstarted,omitempty"`
	Stopped    syscall.Signal `json:"stopped,omitempty"`
	Exit       *int           `json:"exit,omitempty"`
}

func convert[To, From string | []byte](items []From) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = To(item)
	}
	return converted
}
