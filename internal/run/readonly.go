package run

import (
	"context"
	"io"

	"foundry/internal/guest"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/sandbox"
)

// runReadOnly runs a command in a copy of the sandbox's container in which every mount is read-only. The copy joins
// that container's network, and so has the same gateway and no other way out.
func runReadOnly(ctx context.Context, box *record.Sandbox, cmd Command) (status ExitStatus, err error) {
	if err := sandbox.StartOrWarn(ctx, box); err != nil {
		return status, err
	}
	cfg, err := box.Host.UserConfig()
	if err != nil {
		return status, err
	}
	r, err := plan.PrepareRuntime(ctx, box, cfg)
	if err != nil {
		return status, err
	}
	if err := plan.CheckMounts(ctx, box); err != nil {
		return status, err
	}
	if err := sandbox.CheckGitFile(ctx, box); err != nil {
		return status, err
	}
	helper := plan.MainContainer(box, r)
	for i := range helper.Mounts {
		helper.Mounts[i].ReadOnly = true
	}
	client := &guest.Client{Connect: func(ctx context.Context) (io.ReadWriteCloser, error) {
		return sandbox.Connect(ctx, box, plan.HelperTarget(helper, box.Owner()))
	}}
	return runWith(ctx, box, client, cmd)
}
