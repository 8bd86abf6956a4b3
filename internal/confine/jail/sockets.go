package jail

// Sockets says which unix sockets a command may use.
type Sockets string

// The choices. A connected pair of stream sockets works with each.
const (
	NoSockets Sockets = "none"
	// OwnSockets are those that the command makes itself.
	OwnSockets Sockets = "own"
	// AllSockets include the host's.
	AllSockets Sockets = "all"
)
