package timing

import (
	"context"
	"time"
)

// Sleep waits for length. If ctx ends first, it returns the cause.
func Sleep(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(length):
		return nil
	}
}
