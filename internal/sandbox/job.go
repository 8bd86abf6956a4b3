package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"foundry/compose"
	"foundry/internal/fault"
	"foundry/internal/safefs"
)

// JobState says how the command that a sandbox was made with stands.
type JobState string

// The states of a job.
const (
	NoJob      JobState = "none"
	JobRunning JobState = "running"
	JobExited  JobState = "exited"
	JobKilled  JobState = "killed" // it is gone and left no exit code, as when the sandbox was stopped
)

// Job is the command that a sandbox was made with. Its JSON is a contract.
type Job struct {
	State    JobState `json:"state"`
	ExitCode *int     `json:"exit_code"`
	// Seconds is how long it ran, or has run so far.
	Seconds float64 `json:"seconds"`

	ended time.Time
}

// CodeNoJob is the code for a sandbox that was made with no command.
const CodeNoJob fault.Code = "no_command"

func (b *Sandbox) noJob() error {
	return fault.New(CodeNoJob, "%s was made with no command", b.Name).Hint("give one after the flags: `foundry new REPO -- COMMAND`")
}

// recordedJob reads the files alone, and so takes a killed job for a running one.
func (b *Sandbox) recordedJob() (Job, error) {
	begun, err := safefs.Dir(b.Path(etcFolder)).Lstat(commandFile)
	if err != nil {
		return Job{State: NoJob}, onlyIf(!errors.Is(err, fs.ErrNotExist), err)
	}
	job := Job{State: JobRunning, ended: time.Now()}
	err = safefs.In(b.HomeDir(), func(home *safefs.Root) error {
		// The sandbox writes this file. Anything but a number in it is no exit code.
		text, unreadable := home.ReadFile(SessionExit, 16)
		code, garbled := strconv.Atoi(strings.TrimSpace(string(text)))
		if info, gone := home.Lstat(SessionExit); errors.Join(unreadable, garbled, gone) == nil {
			job.State, job.ExitCode = JobExited, &code
			if info.ModTime().Before(job.ended) {
				job.ended = info.ModTime()
			}
		}
		return nil
	})
	job.Seconds = max(0, job.ended.Sub(begun.ModTime()).Round(time.Millisecond).Seconds())
	return job, err
}

// jobScript exits with 3 if the session's script isn't running. It looks
// twice, since tmux takes a moment to start it.
const jobScript = `for look in 1 2; do
	for file in /proc/[0-9]*/cmdline; do
		[ "$(tr '\0' ' ' 2>/dev/null <"$file")" != "sh ` + GuestEtc + `/` + commandFile + ` " ] || exit 0
	done
	[ $look = 2 ] || sleep 1
done
exit 3`

// Job says how the sandbox's command stands.
func (b *Sandbox) Job(ctx context.Context) (Job, error) {
	job, err := b.recordedJob()
	if err != nil || job.State != JobRunning {
		return job, err
	}
	if alive, err := b.jobAlive(ctx); err != nil || alive {
		return job, err
	}
	// It may have ended in order just now.
	if job, err = b.recordedJob(); job.State == JobRunning {
		job = Job{State: JobKilled}
	}
	return job, err
}

func (b *Sandbox) jobAlive(ctx context.Context) (bool, error) {
	code, err := b.check(ctx, b.Container(), &Capture{}, jobScript)
	if errors.Is(err, errNoAnswer) {
		return true, nil // a later look may tell
	}
	if compose.IsNotRunning(err) {
		condition, err := b.Condition(ctx)
		return condition.Running, err // paused, as for a rewind
	}
	return code != 3, err
}

// WaitForJob waits until the sandbox's command is over, and its output is in the log.
// It calls meanwhile, which may be nil, several times a second.
func (b *Sandbox) WaitForJob(ctx context.Context, meanwhile func() error) (Job, error) {
	const (
		interval    = 100 * time.Millisecond
		closerEvery = 30 // looks
		logPatience = 3 * time.Second
	)
	var over time.Time
	for look := 0; ; look++ {
		job, err := b.recordedJob()
		if err == nil && look%closerEvery == 0 {
			job, err = b.Job(ctx)
		}
		if now, gone := b.manager.read(b.Name); errors.Is(gone, ErrNoSandbox) || gone == nil && (now.ID != b.ID || now.Phase != Ready) {
			return Job{State: JobKilled}, notFound(b.Name)
		}
		if err == nil && job.State == NoJob {
			err = b.noJob()
		}
		if job.State == JobExited && over.IsZero() {
			over = job.ended
		}
		done := job.State == JobKilled || job.State == JobExited && (time.Since(over) > logPatience || b.logIsComplete())
		if err == nil && meanwhile != nil {
			err = meanwhile()
		}
		if err != nil || done {
			return job, err
		}
		select {
		case <-ctx.Done():
			return job, context.Cause(ctx)
		case <-time.After(interval):
		}
	}
}

// logIsComplete looks for the session's last line, which tmux writes a moment after the exit code.
func (b *Sandbox) logIsComplete() bool {
	const lastBytes = 256
	tail := &Capture{Limit: lastBytes}
	_, err := b.copyLog(tail, func(size int64) int64 { return max(0, size-lastBytes) })
	return err == nil && bytes.Contains(tail.Bytes(), []byte(" ended with exit code "))
}

// copyLog copies the log from where start says, and returns how far it got.
func (b *Sandbox) copyLog(to io.Writer, start func(size int64) int64) (end int64, err error) {
	err = safefs.In(b.HomeDir(), func(home *safefs.Root) error {
		log, err := home.Open(SessionLog)
		if err != nil {
			return onlyIf(!errors.Is(err, fs.ErrNotExist), fmt.Errorf("read the output of %s: %w", b.Name, err))
		}
		info, err := log.Stat()
		if err == nil {
			from := start(info.Size())
			end, err = io.Copy(to, io.NewSectionReader(log, from, max(0, info.Size()-from)))
			end += from
		}
		return errors.Join(err, log.Close())
	})
	return end, err
}

// Logs writes what the sandbox's command has printed, terminal codes and all.
// With follow it goes on until the command is over.
func (b *Sandbox) Logs(ctx context.Context, to io.Writer, follow bool) error {
	var offset int64
	more := func() (err error) {
		offset, err = b.copyLog(to, func(size int64) int64 { return min(offset, size) })
		return err
	}
	if follow {
		_, err := b.WaitForJob(ctx, more)
		return err
	}
	if !exists(b.Path(etcFolder, commandFile)) {
		return b.noJob()
	}
	return more()
}
