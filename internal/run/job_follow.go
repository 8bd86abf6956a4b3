package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	"foundry/internal/guest"
	"foundry/internal/record"
	"foundry/internal/sandbox"
)

var errJobLost = errors.New("the sandbox no longer has the job, as happens when its container is restarted")

// jobFollower passes on the output of a job that the guest keeps, however long the guest is out of reach.
type jobFollower struct {
	box    *record.Sandbox
	client *guest.Client
	job    guest.Job
	cmd    Command
}

// runJob is the rest of runWith, for a job.
func runJob(
	ctx context.Context, box *record.Sandbox, client *guest.Client, cmd Command, inside guest.Command,
) (ExitStatus, error) {
	inside.TermFirst = true
	job, err := client.Jobs().Start(ctx, inside, cmd.job.timeout)
	if err != nil {
		return explainStart(box, cmd, inside, err)
	}
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	if err := cmd.job.started(job, cmd); err != nil {
		giveUp(err)
	}
	return jobFollower{box, client, job, cmd}.follow(ctx)
}

// follow returns how the job has ended. The end of ctx kills it, but one that had ended before keeps its own result.
func (f jobFollower) follow(ctx context.Context) (ExitStatus, error) {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	end, err := f.copyOutput(ctx, giveUp)
	switch {
	case end.TimedOut:
		giveUp(errTimedOut)
	case end.Killed:
		giveUp(errKilled)
	case errors.Is(err, guest.ErrLost):
		giveUp(errJobLost)
		err = f.client.Jobs().KillLost(context.WithoutCancel(ctx), f.job)
	case err == nil && end.Failure == "":
		return end.ExitStatus, nil
	}
	if end.Failure != "" {
		err = fmt.Errorf("%w: %.1000s", guest.ErrStillRunning, end.Failure)
	}
	// Closing the client removes a read-only job's container.
	if errors.Is(err, guest.ErrStillRunning) && !f.cmd.ReadOnly {
		f.cmd.WholeTree = !errors.Is(context.Cause(ctx), errJobLost)
		return endWithContainer(ctx, f.box, f.cmd, err)
	}
	return ExitStatus{}, errors.Join(context.Cause(ctx), without(err, guest.ErrStillRunning))
}

// copyOutput reads up to the job's end. It fails with ErrLost, or with ErrStillRunning if the job has to end and the
// guest doesn't see to that.
func (f jobFollower) copyOutput(ctx context.Context, giveUp func(error)) (guest.JobEnd, error) {
	const patience = 30 * time.Second
	lasting := context.WithoutCancel(ctx)
	var after uint64
	// asked is when the job was first told to end, since its container was last out of reach.
	var asked time.Time
	for pause := time.Duration(0); ; time.Sleep(pause) {
		report, err := f.read(ctx, after)
		if ctx.Err() != nil && asked.IsZero() {
			asked = time.Now()
		}
		switch {
		case errors.Is(err, guest.ErrLost):
			return guest.JobEnd{}, err
		case err == nil:
			if err := f.write(report.Output); err != nil {
				giveUp(err)
			}
			if after, pause = report.Number, 0; report.End != nil {
				// This lets the guest forget the job. It does no harm if that fails.
				_, _ = f.client.Jobs().Read(lasting, f.job, after)
				return *report.End, nil
			}
		default:
			container, unknown := sandbox.ContainerState(lasting, f.box)
			if errors.Is(context.Cause(ctx), errStopped) || unknown == nil && !container.Running {
				status := ExitStatus{Code: codeKilled, OutOfMemory: container.OutOfMemory, Stopped: true}
				return guest.JobEnd{ExitStatus: status}, nil
			} else if unknown != nil || container.Paused {
				asked = time.Time{}
			}
			pause = min(2*pause+50*time.Millisecond, 5*time.Second)
		}
		if !asked.IsZero() && time.Since(asked) > patience {
			return guest.JobEnd{}, errors.Join(guest.ErrStillRunning, err)
		}
	}
}

// read waits for the next report. Once ctx has ended, it asks for the job's end first.
func (f jobFollower) read(ctx context.Context, after uint64) (guest.JobReport, error) {
	if ctx.Err() == nil {
		if report, err := f.client.Jobs().Read(ctx, f.job, after); ctx.Err() == nil {
			return report, err
		}
	}
	ctx = context.WithoutCancel(ctx)
	if err := f.client.Jobs().Kill(ctx, f.job); err != nil {
		return guest.JobReport{}, err
	}
	return f.client.Jobs().Read(ctx, f.job, after)
}

func (f jobFollower) write(output []guest.JobChunk) error {
	for _, chunk := range output {
		to := f.cmd.Stdout
		if chunk.Stderr {
			to = f.cmd.Stderr
		}
		if _, err := to.Write(chunk.Data); err != nil {
			return err
		}
	}
	return nil
}
