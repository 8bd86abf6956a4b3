package compose

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"

	"foundry/internal/backend"
	"foundry/internal/timing"
)

// Start starts a container. One that runs already is no error.
func (d *Docker) Start(ctx context.Context, id backend.ID) error {
	defer timing.Step(ctx, "start a container")()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	err := d.api.ContainerStart(ctx, string(id), container.StartOptions{})
	return d.messages.mountFailure("start the container", err)
}

// Stop ends a container, and waits until it has. With no grace, its programs get no signal but SIGKILL.
func (d *Docker) Stop(ctx context.Context, id backend.ID, grace time.Duration) error {
	if grace == 0 {
		err := d.api.ContainerKill(ctx, string(id), "SIGKILL")
		if errors.Is(ifNotRunning(err), backend.ErrNotRunning) {
			return nil
		}
		return d.messages.failure("kill the container", err)
	}
	ctx = withLimits(ctx, limits{silence: changeLimits.silence + grace, reply: changeLimits.reply})
	options := container.StopOptions{Timeout: new(int(grace.Round(time.Second).Seconds()))}
	return d.messages.failure("stop the container", unlessGone(d.api.ContainerStop(ctx, string(id), options)))
}

// Rename gives a container another name, even after Ctrl-C.
func (d *Docker) Rename(ctx context.Context, id, to backend.ID) error {
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	return d.messages.failure("rename the container", d.api.ContainerRename(ctx, string(id), string(to)))
}

// Inspect returns a container's state.
func (d *Docker) Inspect(ctx context.Context, id backend.ID) (backend.Status, error) {
	found, err := d.api.ContainerInspect(ctx, string(id))
	if err == nil && d.podman && checkIsOverdue(found) {
		if err = d.runHealthCheck(ctx, found.ID); err == nil {
			found, err = d.api.ContainerInspect(ctx, string(id))
		}
	}
	if err != nil {
		return backend.Status{}, d.messages.failure("inspect the container", unlessGone(err))
	}
	state := found.State
	status := statusOf(state.Status)
	status.Ended, status.ExitCode = state.Status == container.StateExited, state.ExitCode
	status.Restarts, status.OutOfMemory = found.RestartCount, state.OOMKilled
	if health := state.Health; health != nil && health.Status != "" {
		status.Checked = true
		status.Healthy, status.Unhealthy = health.Status == container.Healthy, health.Status == container.Unhealthy
		if len(health.Log) > 0 {
			status.CheckOutput = strings.TrimSpace(health.Log[len(health.Log)-1].Output)
		}
	}
	return status, nil
}

func statusOf(state container.ContainerState) backend.Status {
	paused := state == container.StatePaused
	running := paused || state == container.StateRunning
	return backend.Status{Exists: state != container.StateDead, Running: running, Paused: paused}
}

// Usage measures a container once.
func (d *Docker) Usage(ctx context.Context, id backend.ID) (backend.Usage, error) {
	var stats container.StatsResponse
	reply, err := d.api.ContainerStatsOneShot(ctx, string(id))
	if err == nil {
		defer reply.Body.Close()
		err = json.NewDecoder(reply.Body).Decode(&stats)
	}
	if err != nil {
		return backend.Usage{}, d.messages.failure("measure the container", err)
	}
	memory := stats.MemoryStats
	// The first is cgroup v1's name for it, and the second v2's.
	cached := min(memory.Usage, max(memory.Stats["total_inactive_file"], memory.Stats["inactive_file"]))
	cpu := time.Duration(stats.CPUStats.CPUUsage.TotalUsage)
	return backend.Usage{At: stats.Read, CPU: cpu, Memory: memory.Usage - cached}, nil
}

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
