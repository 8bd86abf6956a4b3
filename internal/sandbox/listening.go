package sandbox

import (
	"context"
	"errors"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/record"
)

// Listening returns the TCP ports at which the sandbox's own programs serve its localhost, in rising order. It takes
// one call over the gateway's stream, and doesn't count as a use. A sandbox that doesn't run has none.
func Listening(ctx context.Context, box *record.Sandbox) ([]uint16, error) {
	if box.Stopped {
		return nil, nil
	}
	ctx, cancel := record.AnswerWithin(ctx, box, record.CheckTimeout)
	defer cancel()
	client := Guest(box)
	status, err := client.Status(ctx)
	return status.Listening, errors.Join(fault.OnlyIf(!errors.Is(err, backend.ErrNotRunning), err), client.Close())
}
