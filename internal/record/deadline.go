package record

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// ScriptTimeout bounds foundry's own scripts, which a sandbox could make hang.
	ScriptTimeout = 2 * time.Minute
	// CheckTimeout bounds those that only take a quick look.
	CheckTimeout = 20 * time.Second
)

// ErrNoAnswer is in the error of a script that ran out of time.
var ErrNoAnswer = errors.New("gave no answer")

func AnswerWithin(ctx context.Context, box *Sandbox, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("%s %w within %s", box.Name, ErrNoAnswer, limit))
}
