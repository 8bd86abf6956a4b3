package run

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"foundry/internal/backend"
	"foundry/internal/capture"
	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/sandbox"
	"foundry/internal/timing"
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

func noJob(box *record.Sandbox) error {
	return fault.New(CodeNoJob, "%s was made with no command", box.Name).
		Hint("give one after the flags: `foundry new REPO -- COMMAND`")
}

// recordedJob reads the files alone, and so takes a killed job for a running one.
func recordedJob(box *record.Sandbox) (Job, error) {
	begun, err := safefs.Dir(box.Path(record.EtcFolder)).Lstat(record.CommandFile)
	if err != nil {
		return Job{State: NoJob}, fault.OnlyIf(!errors.Is(err, fs.ErrNotExist), err)
	}
	job := Job{State: JobRunning, ended: time.Now()}
	err = safefs.In(box.HomeDir(), func(home *safefs.Root) error {
		// The sandbox writes this file. Anything but a number in it is no exit code.
		text, unreadable := home.ReadFile(guest.SessionExit, 16)
		code, garbled := strconv.Atoi(strings.TrimSpace(string(text)))
		if info, gone := home.Lstat(guest.SessionExit); errors.Join(unreadable, garbled, gone) == nil {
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

const jobInterval = 100 * time.Millisecond

// ReadJob says how the sandbox's command stands.
func ReadJob(ctx context.Context, box *record.Sandbox) (Job, error) {
	job, err := recordedJob(box)
	if err != nil || job.State != JobRunning {
		return job, err
	}
	if alive, err := jobAlive(ctx, box); err != nil || alive {
		return job, err
	}
	// It may have ended in order just now.
	if job, err = recordedJob(box); job.State == JobRunning {
		job = Job{State: JobKilled}
	}
	return job, err
}

// jobAlive looks for up to a second, since tmux takes a moment to start the command.
func jobAlive(ctx context.Context, box *record.Sandbox) (_ bool, err error) {
	client := sandbox.Guest(box)
	defer func() { err = errors.Join(err, client.Close()) }()
	for range time.Second / jobInterval {
		status, err := client.Status(ctx)
		switch {
		case errors.Is(err, backend.ErrNotRunning):
			container, err := sandbox.ContainerState(ctx, box)
			return container.Running, err // paused, as for a rewind
		case errors.Is(err, guest.ErrNoAnswer),
			errors.Is(err, guest.ErrUnreachable) && fault.CodeOf(err) == fault.Failed:
			return true, nil // a later look may tell
		case err != nil, slices.ContainsFunc(status.Processes, isSessionProgram):
			return true, err
		}
		time.Sleep(jobInterval)
	}
	return false, nil
}

// WaitForJob waits until the sandbox's command is over, and its output is in the log.
// It calls meanwhile, which may be nil, several times a second.
func WaitForJob(ctx context.Context, box *record.Sandbox, meanwhile func() error) (Job, error) {
	const (
		askGuestEvery = 30 // looks
		logTimeout    = 3 * time.Second
	)
	var over time.Time
	for look := 0; ; look++ {
		job, err := recordedJob(box)
		if err == nil && look%askGuestEvery == 0 {
			job, err = ReadJob(ctx, box)
		}
		now, gone := box.Host.Read(box.Name)
		if errors.Is(gone, record.ErrNoSandbox) || gone == nil && (now.ID != box.ID || now.Phase != record.Ready) {
			return Job{State: JobKilled}, record.NotFound(box.Name)
		}
		if err == nil && job.State == NoJob {
			err = noJob(box)
		}
		if job.State == JobExited && over.IsZero() {
			over = job.ended
		}
		done := job.State == JobKilled ||
			job.State == JobExited && (time.Since(over) > logTimeout || logIsComplete(box))
		if err == nil && meanwhile != nil {
			err = meanwhile()
		}
		if err != nil || done {
			return job, err
		}
		if err := timing.Sleep(ctx, jobInterval); err != nil {
			return job, err
		}
	}
}

// logIsComplete looks for the session's last line, which tmux writes a moment after the exit code.
func logIsComplete(box *record.Sandbox) bool {
	const lastBytes = 256
	tail := &capture.Head{Limit: lastBytes}
	_, err := copyLog(box, tail, func(size int64) int64 { return max(0, size-lastBytes) })
	return err == nil && bytes.Contains(tail.Bytes(), []byte(guest.SessionEnded))
}

// copyLog copies the log from where start says, and returns how far it got.
func copyLog(box *record.Sandbox, to io.Writer, start func(size int64) int64) (end int64, err error) {
	err = safefs.In(box.HomeDir(), func(home *safefs.Root) error {
		log, err := home.Open(guest.SessionLog)
		if err != nil {
			return fault.OnlyIf(!errors.Is(err, fs.ErrNotExist), fmt.Errorf("read the output of %s: %w", box.Name, err))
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
func Logs(ctx context.Context, box *record.Sandbox, to io.Writer, follow bool) error {
	var offset int64
	more := func() (err error) {
		offset, err = copyLog(box, to, func(size int64) int64 { return min(offset, size) })
		return err
	}
	if follow {
		_, err := WaitForJob(ctx, box, more)
		return err
	}
	if !safefs.Exists(box.Path(record.EtcFolder, record.CommandFile)) {
		return noJob(box)
	}
	return more()
}
