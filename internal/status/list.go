package status

import (
	"context"
	"sync"
	"time"

	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/worktree"
)

// List is Infos with each sandbox's work. It syncs the running sandboxes that have new commits,
// since a gateway takes a moment to do that by itself.
func List(ctx context.Context, host *record.Host, boxes []*record.Sandbox) []record.Info {
	var infos []record.Info
	var asking sync.WaitGroup
	asking.Go(func() { infos = Infos(ctx, host, boxes) })
	sandbox.InParallel(len(boxes), func(i int) {
		if found, err := boxes[i].Checkout().SyncStatus(); err != nil || found.State != worktree.Pending {
			return
		}
		if asking.Wait(); infos[i].Status == record.Running || infos[i].Status == record.Degraded {
			brief, cancel := context.WithTimeout(ctx, 5*time.Second)
			defer cancel()
			sandbox.SyncOrWarn(brief, boxes[i])
		}
	})
	asking.Wait()
	AddWork(ctx, host, boxes, infos)
	return infos
}
