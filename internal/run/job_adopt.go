package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"foundry/internal/audit"
	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/record"
	"foundry/internal/redact"
	"foundry/internal/sandbox"
	"foundry/state"
)

// handover is what another supervisor needs to go on with a job's latest attempt. It has nothing of the command.
type handover struct {
	Job        guest.Job `json:"job"`
	Began      time.Time `json:"began"`
	Unattended bool      `json:"unattended"`
}

// adopt takes over a job whose supervisor is gone, unless another process has been quicker. It offers no retry.
func (s *supervisor) adopt(ctx context.Context) (err error) {
	folder := jobFolder{s.box, s.order.Adopt}
	var alive *state.Lock
	err = s.box.WithLock(ctx, record.JobsLock, func() (err error) {
		if s.stored, err = folder.readLocked(); err != nil || !s.stored.orphaned {
			return err
		}
		if alive, err = state.Acquire(ctx, folder.lockPath(), nil); err != nil {
			return err
		}
		s.stored.Supervisor = os.Getpid()
		return folder.save(s.stored)
	})
	if alive != nil {
		defer func() { err = errors.Join(err, alive.Unlock()) }()
	}
	if err != nil || alive == nil {
		return err
	}
	// Whoever waits for the reply is about to read the job, which should have caught up by then.
	const catchUp = 2 * time.Second
	defer time.AfterFunc(catchUp, func() { s.reply(Job{}, nil) }).Stop()
	result, err := s.followAdopted(ctx, folder)
	if result.TimedOut = errors.Is(err, errTimedOut); result.TimedOut {
		result.ExitCode, err = ExitTimeout, without(err, errTimedOut)
	}
	result.Attempts = 1
	if err := s.finish(ctx, folder, result, err); err != nil {
		return err
	}
	detail := fmt.Sprintf("%s under a new supervisor (job %d)", s.stored.State, folder.id)
	if s.stored.ExitCode != nil {
		detail = fmt.Sprintf("exit code %d, %s", *s.stored.ExitCode, detail)
	}
	return audit.Append(s.box.Path(), audit.Event{Kind: audit.Exec, Detail: detail})
}

func (s *supervisor) followAdopted(ctx context.Context, folder jobFolder) (result Result, err error) {
	if s.box.Stopped {
		return Result{Stopped: true}, nil
	}
	var cleanUps []func() error
	defer func() {
		for _, cleanUp := range cleanUps {
			err = errors.Join(err, cleanUp())
		}
	}()
	handed, marks := s.stored.Handover, []func(context.Context) (func() error, error){s.box.MarkInUse}
	if handed.Unattended {
		marks = append(marks, s.box.MarkUnattended)
	}
	for _, mark := range marks {
		release, err := mark(context.WithoutCancel(ctx))
		if err != nil {
			return result, err
		}
		cleanUps = append(cleanUps, release)
	}
	e := &execution{}
	if s.stored.Redacted {
		if e.vault, err = redact.Open(s.box.Path()); err != nil {
			return result, err
		}
	}
	output := &outputWriter{outputLog: folder.output(s.stored)}
	if output.written, err = output.size(); err != nil {
		return result, err
	}
	stdout, stderr, client := e.newOutput(output), e.newOutput(output), sandbox.Guest(s.box)
	cleanUps = append(cleanUps, stdout.finish, stderr.finish, output.Close, client.Close)
	status, err := jobFollower{s.box, client, handed.Job, Command{Stdout: stdout.head, Stderr: stderr.head}}.follow(ctx)
	e.result = Result{ExitCode: status.Code, OutOfMemory: status.OutOfMemory, Stopped: status.Stopped}
	e.result.Denials = denialsSince(ctx, s.box, handed.Began)
	return e.result, errors.Join(err, e.redactReport(nil))
}

// findSupervisor gives an orphaned job a new one.
func (f jobFolder) findSupervisor(ctx context.Context) error {
	// An interrupted start would kill the job.
	order := jobOrder{Version: jobVersion, SandboxID: f.box.ID, Adopt: f.id}
	if _, err := startSupervisor(context.WithoutCancel(ctx), f.box, order); err != nil {
		return fault.New(fault.Failed, "take over %s: %w", f, err)
	}
	return nil
}
