package backend

import (
	"context"
	"time"
)

// Meter is a back end that can measure a running container.
type Meter interface {
	// Usage takes one sample, and doesn't wait for a second.
	Usage(ctx context.Context, id ID) (Usage, error)
}

// Usage is what a running container has used, at one moment.
type Usage struct {
	At time.Time
	// CPU adds up from the container's start.
	CPU time.Duration
	// Memory is in bytes, less the file caches that the kernel can drop.
	Memory uint64
}

// CoresSince returns how many cores were busy on average since an earlier
// measurement. It is not ok if there was none, or a restart came between.
func (u Usage) CoresSince(earlier Usage) (cores float64, ok bool) {
	if earlier.At.IsZero() || !u.At.After(earlier.At) || u.CPU < earlier.CPU {
		return 0, false
	}
	return float64(u.CPU-earlier.CPU) / float64(u.At.Sub(earlier.At)), true
}
