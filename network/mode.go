// Package network decides what a sandbox may reach, and which subnet it has.
// It only decides: it resolves no name, and opens no connection.
package network

import "foundry/internal/fault"

// Mode says how much of the outside a sandbox reaches.
type Mode string

// The modes, from the widest to the narrowest.
const (
	// Limited reaches the allowed hosts and the git remote.
	Limited Mode = "limited"
	// HostOnly reaches the git remote and the allowed ports of the host's loopback.
	HostOnly Mode = "host-only"
	// None reaches nothing outside.
	None Mode = "none"
)

// ParseMode reads a mode's name.
func ParseMode(text string) (Mode, error) {
	switch mode := Mode(text); mode {
	case Limited, HostOnly, None:
		return mode, nil
	}
	return "", fault.New(fault.Usage, "%q is not a network mode", text).Hint("use limited, host-only or none")
}
