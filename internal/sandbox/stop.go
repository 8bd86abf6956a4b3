package sandbox

import (
	"context"
	"errors"
	"time"

	"foundry/internal/crashpoint"
	"foundry/internal/record"
)

// Stop ends the sandbox's processes, by force after grace. Its files and home stay.
func Stop(ctx context.Context, box *record.Sandbox, grace time.Duration) error {
	return Locked(ctx, box, func() error {
		if box.ID == "" {
			return box.Damage
		}
		if box.Host.IsRewinding(box.Name) {
			grace = 0 // the engine would let it run on half a tree meanwhile
		}
		engine, err := box.VerifiedEngine(ctx)
		if err != nil {
			return err
		}
		// The gateway goes first, so that the network ends at once. Also, the container waits for the relay.
		if err := errors.Join(StopGateway(ctx, box), crashpoint.At("stop.gateway")); err != nil {
			return err
		}
		err = errors.Join(engine.Stop(ctx, box.Container(), grace), serviceSet{box, engine}.stop(ctx, grace))
		if err := errors.Join(err, crashpoint.At("stop.container")); err != nil || box.Damage != nil {
			return err
		}
		if err := setStopped(box, true); err != nil {
			return err
		}
		SyncOrWarn(ctx, box)
		return nil
	})
}
