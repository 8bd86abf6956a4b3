package record

import (
	"context"
	"fmt"
	"time"

	"foundry/internal/guest"
)

const (
	// CommandTimeout bounds foundry's own commands inside, which a sandbox could make hang.
	CommandTimeout = 2 * time.Minute
	// CheckTimeout bounds those that only take a quick look.
	CheckTimeout = 20 * time.Second
)

// AnswerWithin gives the sandbox a deadline, whose error wraps guest.ErrNoAnswer.
func AnswerWithin(ctx context.Context, box *Sandbox, limit time.Duration) (context.Context, context.CancelFunc) {
	overdue := fmt.Errorf("%s %w within %s", box.Name, guest.ErrNoAnswer, limit)
	return context.WithTimeoutCause(ctx, limit, overdue)
}
