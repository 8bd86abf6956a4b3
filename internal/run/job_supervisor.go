package run

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"foundry/internal/approvals"
	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/progress"
	"foundry/internal/record"
	"foundry/internal/redact"
	"foundry/internal/timing"
)

// Why a supervisor ends its command.
var (
	errKilled  = errors.New("the job was killed")
	errStopped = errors.New("its sandbox has stopped")
)

// jobRun marks the request of a supervisor.
type jobRun struct {
	id      int
	allowed []Denial
	timeout time.Duration
	started func(guest.Job, Command) error
}

// killSignal makes a supervisor kill its job. A logout sends SIGTERM and SIGHUP, which end the supervisor alone.
const killSignal = syscall.SIGUSR1

// SuperviseJob is the life of a job's supervisor. It reads its order from in, and writes one reply to out.
func SuperviseJob(ctx context.Context, host *record.Host, name string, in io.Reader, out io.Writer) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, killSignal)
	go func() {
		<-terminated
		end(errKilled)
	}()
	// Whoever has started the job may be gone before the reply, and the job then goes on.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	var replied sync.Once
	reply := func(job Job, err error) {
		replied.Do(func() { _ = json.NewEncoder(out).Encode(jobReply{job, fault.Summarize(err)}) })
	}
	s := &supervisor{reply: reply}
	host.Report = s.keepWarning
	err := s.open(host, name, in)
	if err == nil {
		go endWithSandbox(ctx, host, name, end)
		err = s.run(ctx)
	}
	reply(s.stored.Job, err)
	return err
}

type supervisor struct {
	box    *record.Sandbox
	order  jobOrder
	stored storedJob
	reply  func(Job, error)

	lock     sync.Mutex
	warnings []string
}

func (s *supervisor) open(host *record.Host, name string, in io.Reader) (err error) {
	if err := json.NewDecoder(in).Decode(&s.order); err != nil {
		return fmt.Errorf("read the job's order: %w", err)
	} else if s.order.Version != jobVersion {
		return errors.New("foundry has been replaced by another version meanwhile; start it again")
	}
	if s.box, err = host.Read(name); err == nil && s.box.ID != s.order.SandboxID {
		return record.NotFound(name)
	}
	return err
}

func (s *supervisor) keepWarning(event progress.Event) {
	const most = 20
	s.lock.Lock()
	defer s.lock.Unlock()
	if event.Kind >= progress.Note && len(s.warnings) < most {
		if s.order.Redact || s.stored.Redacted {
			event.Text = redact.Mask(event.Text)
		}
		s.warnings = append(s.warnings, event.Text)
	}
}

// endWithSandbox is for what a stop doesn't reach: a read-only command's container, and a question about a retry.
func endWithSandbox(ctx context.Context, host *record.Host, name string, end context.CancelCauseFunc) {
	for timing.Sleep(ctx, time.Second) == nil {
		now, err := host.Read(name)
		if errors.Is(err, record.ErrNoSandbox) || err == nil && (now.Stopped || now.Phase != record.Ready) {
			end(errStopped)
		}
	}
}

// run fails only if the command hasn't started, which leaves no job, or if its end can't be stored.
func (s *supervisor) run(ctx context.Context) (err error) {
	order := s.order
	if order.Adopt != 0 {
		return s.adopt(ctx)
	}
	s.stored = storedJob{
		Version: jobVersion, Supervisor: os.Getpid(), Keep: cmp.Or(order.MaxOutput, defaultMaxOutput),
		Job: Job{Command: order.Command, State: JobRunning, StartedAt: time.Now().UTC(), Redacted: order.Redact},
	}
	folder, alive, err := addJob(ctx, s.box, &s.stored)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, alive.Unlock()) }()
	output, started := &outputWriter{outputLog: folder.output(s.stored)}, false
	request := Request{
		Args: convert[string](order.Args), Env: convert[string](order.Env), Dir: string(order.Dir),
		Level: order.Level, Approval: order.Approval, NoUnconfined: true, Timeout: order.Timeout,
		Redact: order.Redact, JudgeEnv: order.JudgeEnv, Stdout: output, Stderr: output,
		job: &jobRun{id: folder.id, allowed: order.Allowed, timeout: order.Timeout},
	}
	request.job.started = func(job guest.Job, cmd Command) error {
		// A read-only command's container ends with its client.
		if started = true; !cmd.ReadOnly {
			s.stored.Handover = &handover{Job: job, Began: time.Now().UTC(), Unattended: cmd.unattended}
		}
		defer s.reply(s.stored.Job, nil)
		return folder.save(s.stored)
	}
	if len(order.Stdin) > 0 {
		request.Stdin = bytes.NewReader(order.Stdin)
	}
	result, err := Runner{Ask: approvals.Queue{Host: s.box.Host}.Ask}.Run(ctx, s.box, request)
	if err = errors.Join(err, output.Close()); err != nil && !started {
		return errors.Join(err, folder.remove())
	}
	return s.finish(ctx, folder, result, err)
}

func (s *supervisor) finish(ctx context.Context, folder jobFolder, result Result, err error) error {
	s.lock.Lock()
	defer s.lock.Unlock()
	s.stored.end(result, err, context.Cause(ctx))
	s.stored.Warnings, s.stored.Handover = s.warnings, nil
	return folder.save(s.stored)
}

// end records what Run has returned. cause is why the supervisor has ended the command, if it has.
func (j *Job) end(result Result, err, cause error) {
	j.EndedAt, j.Denials, j.OutOfMemory = new(time.Now().UTC()), result.Denials, result.OutOfMemory
	switch {
	case errors.Is(err, errKilled), err != nil && errors.Is(cause, errKilled):
		// What is left is a failure to end it.
		if j.State, err = JobKilled, without(err, errKilled, context.Canceled); err != nil {
			j.State = JobFailed
		}
	case result.Stopped, err != nil && errors.Is(cause, errStopped):
		j.State, err = JobStopped, without(err, errStopped, context.Canceled)
	case !result.RanDespite(err):
		j.State = JobFailed
	case result.TimedOut:
		j.State, j.ExitCode = JobTimedOut, &result.ExitCode
	default:
		j.State, j.ExitCode = JobExited, &result.ExitCode
	}
	j.Error = fault.Summarize(err)
}
