package approvals

import (
	"context"

	"foundry/internal/record"
)

// Of is List for one sandbox that is at hand. It reads no other's record, and so is cheap enough to poll.
func (q Queue) Of(ctx context.Context, box *record.Sandbox) ([]Item, error) {
	commands, err := q.commandItems(ctx, []string{box.Name})
	if err != nil {
		return nil, err
	}
	hosts, err := HostItems(ctx, box)
	return append(commands, hosts...), err
}
