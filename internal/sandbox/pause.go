package sandbox

import (
	"context"
	"errors"
)

// WhilePaused runs use while no program of the sandbox or of its services does.
// It holds the sandbox's lock, so no other command lets them go on meanwhile.
func (b *Sandbox) WhilePaused(ctx context.Context, use func() error) error {
	return b.Locked(ctx, func() error {
		// It may be paused for an unfinished rewind, and must then stay so.
		if b.Damage != nil {
			return b.Damage
		}
		resume, err := b.pause(ctx)
		if err == nil {
			err = use()
		}
		return errors.Join(err, resume())
	})
}
