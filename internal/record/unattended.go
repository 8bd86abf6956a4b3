package record

import (
	"context"

	"foundry/state"
)

// MarkUnattended tells the gateway, until release, that some requests may not be held for a person. It is a lock, and
// not a call, so that it also holds for a gateway that starts meanwhile.
func (box *Sandbox) MarkUnattended(ctx context.Context) (release func() error, err error) {
	lock, err := state.AcquireShared(ctx, box.Host.Home.Lock("unattended", box.Name), nil)
	if err != nil {
		return nil, err
	}
	return lock.Unlock, nil
}

// IsUnattended reports whether a MarkUnattended is in force.
func (box *Sandbox) IsUnattended() (bool, error) {
	return state.IsHeld(box.Host.Home.Lock("unattended", box.Name))
}
