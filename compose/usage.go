package compose

import (
	"context"
	"encoding/json"
	"time"

	"github.com/docker/docker/api/types/container"
)

// Usage is what a running container has used, at one moment.
type Usage struct {
	At time.Time
	// CPU adds up from the container's start.
	CPU time.Duration
	// Memory is in bytes, less the file caches that the kernel can drop.
	Memory uint64
}

// Usage measures a container once, without waiting for a second sample.
func (e *Engine) Usage(ctx context.Context, name string) (Usage, error) {
	const doing = "measure the container"
	reply, err := e.api.ContainerStatsOneShot(ctx, name)
	if err != nil {
		return Usage{}, e.failure(doing, err)
	}
	defer reply.Body.Close()
	var stats container.StatsResponse
	if err := json.NewDecoder(reply.Body).Decode(&stats); err != nil {
		return Usage{}, e.failure(doing, err)
	}
	memory := stats.MemoryStats
	// The first is cgroup v1's name for it, and the second v2's.
	cached := max(memory.Stats["total_inactive_file"], memory.Stats["inactive_file"])
	return Usage{At: stats.Read, CPU: time.Duration(stats.CPUStats.CPUUsage.TotalUsage), Memory: memory.Usage - min(cached, memory.Usage)}, nil
}

// CoresSince returns how many cores were busy on average since an earlier
// measurement. It is not ok if there was none, or a restart came between.
func (u Usage) CoresSince(earlier Usage) (cores float64, ok bool) {
	if earlier.At.IsZero() || !u.At.After(earlier.At) || u.CPU < earlier.CPU {
		return 0, false
	}
	return float64(u.CPU-earlier.CPU) / float64(u.At.Sub(earlier.At)), true
}
