package run

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"foundry/internal/cmdrule"
	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/hostprogram"
	"foundry/internal/record"
	"foundry/internal/redact"
)

// JobArgument makes the binary call SuperviseJob. A foundry home and a sandbox's name follow it.
const JobArgument = "supervise-job"

// jobOrder is an admitted request, on its way to a supervisor. It goes over a pipe, since an argument may be a secret.
// The texts are bytes, as JSON would change one that isn't UTF-8.
type jobOrder struct {
	Version          int
	SandboxID        string
	Command          string
	Args, Env        [][]byte
	Dir, Stdin       []byte
	Level            Level
	Approval         Approval
	Allowed          []Denial
	Timeout          time.Duration
	MaxOutput        int64
	Redact, JudgeEnv bool
	// Adopt, if set, is a job to take over instead.
	Adopt int
}

// jobReply comes back once the command has started, or has failed to.
type jobReply struct {
	Job   Job
	Error *fault.Summary
}

// StartJob is Run for a command that goes on after the call. The rules and any question come first, as always. A
// foundry process of its own, the supervisor, then takes the command through the rest of Run, and stores its output.
// The request's Stdin is read to its end first, and MaxOutput is how much of the end of the output is kept.
func (r Runner) StartJob(ctx context.Context, box *record.Sandbox, request Request) (job Job, err error) {
	order := jobOrder{
		Version: jobVersion, SandboxID: box.ID, Approval: request.Approval, Timeout: request.Timeout,
		Args: convert[[]byte](request.Args), Env: convert[[]byte](request.Env), Dir: []byte(request.Dir),
		MaxOutput: request.MaxOutput, Redact: request.Redact, JudgeEnv: request.JudgeEnv,
	}
	if request.Stdin != nil {
		if order.Stdin, err = io.ReadAll(io.LimitReader(request.Stdin, guest.MaxJobInput+1)); err != nil {
			return job, fmt.Errorf("read the job's input: %w", err)
		} else if len(order.Stdin) > guest.MaxJobInput {
			return job, fault.New(fault.Usage, "a job's input is at most %d MiB", guest.MaxJobInput>>20)
		}
	}
	request.Stdin, request.detach = nil, func(ctx context.Context, e *execution) (err error) {
		if e.Level == FullAccess {
			return fault.New(fault.Refused, "a job can't run unconfined, as its sandbox is paused meanwhile").
				Hint("run it without --detach")
		}
		order.Level, order.Allowed, order.Command = e.Level, e.allowed, cmdrule.Quote(request.Args)
		if redact.Finds(strings.Join(request.Args, "\n")) {
			order.Command = redact.Mask(e.log.programs())
		}
		const longest = 1 << 10
		order.Command = string(wholeCharacters([]byte(order.Command[:min(len(order.Command), longest)])))
		// A job that has lost its supervisor counts as running until somebody looks.
		if _, err = Jobs(ctx, box); err == nil {
			job, err = startSupervisor(ctx, box, order)
		}
		return err
	}
	_, err = r.Run(ctx, box, request)
	return job, err
}

// startSupervisor leaves no job running if it fails.
func startSupervisor(ctx context.Context, box *record.Sandbox, order jobOrder) (Job, error) {
	self, unknown := os.Executable()
	sent, err := json.Marshal(order)
	if err := errors.Join(unknown, err); err != nil {
		return Job{}, err
	}
	home := string(box.Host.Home)
	env := append(os.Environ(), "FOUNDRY_HOME="+home)
	cmd := hostprogram.Command(context.WithoutCancel(ctx), env, self, JobArgument, home, box.Name)
	// It has none of the caller's streams, which whoever reads them would then wait on.
	cmd.Dir, cmd.Stdin, cmd.SysProcAttr = "/", bytes.NewReader(sent), &syscall.SysProcAttr{Setsid: true}
	replies, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return Job{}, fmt.Errorf("start the job's supervisor: %w", err)
	}
	signalled := make(chan error, 1)
	spare := context.AfterFunc(ctx, func() { signalled <- cmd.Process.Signal(killSignal) })
	var reply jobReply
	err = json.NewDecoder(replies).Decode(&reply)
	switch {
	case !spare():
		// It ignores a signal that comes while it is loading. The signal explains how it has ended.
		err, _, _ = <-signalled, cmd.Process.Signal(killSignal), cmd.Wait()
		return Job{}, errors.Join(context.Cause(ctx), err)
	case err != nil:
		return Job{}, fmt.Errorf("the job's supervisor gave no reply: %w", errors.Join(err, cmd.Wait()))
	}
	// How it ends is in its reply, or in the job's record.
	go func() { _ = cmd.Wait() }()
	return reply.Job, reply.Error.Err()
}

func convert[To, From string | []byte](items []From) (converted []To) {
	for _, item := range items {
		converted = append(converted, To(item))
	}
	return converted
}
