package compose

import (
	"context"
	"time"

	"github.com/docker/docker/client"

	"foundry/internal/backend"
	"foundry/internal/timing"
)

// Pause freezes a container's processes. It first waits for the execs that are
// starting: one that is frozen halfway hangs every later call about the container.
func (d *Docker) Pause(ctx context.Context, id backend.ID) error {
	err := awaitExecs(ctx, d.api, string(id))
	if err == nil {
		err = d.api.ContainerPause(ctx, string(id))
	}
	return d.messages.failure("pause the container", err)
}

// Unpause lets a paused container go on.
func (d *Docker) Unpause(ctx context.Context, id backend.ID) error {
	return d.messages.failure("unpause the container", d.api.ContainerUnpause(ctx, string(id)))
}

func awaitExecs(ctx context.Context, api *client.Client, id string) error {
	// An exec that nobody has asked to start by then is a killed command's.
	const abandoned = time.Second
	found, err := api.ContainerInspect(ctx, id)
	if err != nil {
		return err
	}
	for began, execs := time.Now(), found.ExecIDs; len(execs) > 0; {
		exec, err := api.ContainerExecInspect(ctx, execs[0])
		if unlessGone(err) != nil {
			return err
		}
		if err != nil || exec.Pid != 0 || !exec.Running && (exec.ExitCode != 0 || time.Since(began) > abandoned) {
			execs = execs[1:]
		} else if err := timing.Sleep(ctx, 10*time.Millisecond); err != nil {
			return ended{err}
		}
	}
	return nil
}
