package run

import (
	"context"

	"foundry/compose"
	"foundry/internal/backend"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/sandbox"
)

// attemptReadOnly runs a command in a twin of the sandbox's container in which
// every mount is read-only. The twin joins that container's network, and so has
// the same gateway and no other way out.
func attemptReadOnly(ctx context.Context, box *record.Sandbox, run Command) (ending ExitStatus, err error) {
	if err := sandbox.StartOrWarn(ctx, box); err != nil {
		return ending, err
	}
	cfg, err := box.Host.UserConfig()
	if err != nil {
		return ending, err
	}
	r, err := plan.PrepareRuntime(ctx, box, cfg)
	if err != nil {
		return ending, err
	}
	engine, err := box.Engine(ctx)
	if err != nil {
		return ending, err
	}
	if err := plan.CheckMounts(ctx, box); err != nil {
		return ending, err
	}
	if err := sandbox.CheckGitFile(ctx, box); err != nil {
		return ending, err
	}
	twin := plan.MainContainer(box, r)
	for i := range twin.Mounts {
		twin.Mounts[i].ReadOnly = true
	}
	err = compose.Scripts(engine).WithContainer(ctx, box.Container(), twin, box.Owner(), func(id backend.ID) (err error) {
		ending, err = attempt(ctx, box, id, run)
		return err
	})
	return ending, err
}
