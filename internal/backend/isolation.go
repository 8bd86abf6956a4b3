package backend

import (
	"context"

	"foundry/internal/fault"
)

// CodeNotIsolated is the code of a back end that has failed the proof of isolation.
const CodeNotIsolated fault.Code = "engine_not_isolated"

// HostNetwork is the Target.Network of the machine on which the back end runs containers.
const HostNetwork = "host"

// Prover is a back end whose isolation can be proved with helpers.
type Prover interface {
	// Boot returns a text that changes when the back end restarts, or "" if nothing tells.
	Boot(ctx context.Context) (string, error)
	// EmptyImage returns the name of an image with no program in it, which it makes if need be.
	EmptyImage(ctx context.Context) (string, error)
}
