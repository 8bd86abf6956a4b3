package run

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/timing"
)

// JobState says whether a job runs, or how it has ended.
type JobState string

// The states of a job.
const (
	JobRunning  JobState = "running"
	JobExited   JobState = "exited"
	JobTimedOut JobState = "timed_out"
	JobKilled   JobState = "killed"
	// JobStopped has ended with its sandbox.
	JobStopped JobState = "stopped"
	// JobFailed has ended by a failure of foundry's.
	JobFailed JobState = "failed"
)

// Job is a command that runs on after the call that started it. Its JSON is a contract.
type Job struct {
	ID int `json:"id"`
	// Command has only the programs if an argument looks like a key or personal data.
	Command string   `json:"command"`
	State   JobState `json:"state"`
	// ExitCode is set if it has exited or timed out.
	ExitCode    *int       `json:"exit_code"`
	OutOfMemory bool       `json:"out_of_memory"`
	StartedAt   time.Time  `json:"started_at"`
	EndedAt     *time.Time `json:"ended_at"`
	// OutputBytes counts all that it has printed, whether or not that is still kept.
	OutputBytes int64 `json:"output_bytes"`
	Redacted    bool  `json:"redacted"`
	// The rest is known once it has ended. Error is why it has failed, or was not tried again.
	Denials  []Denial       `json:"denials,omitempty"`
	Warnings []string       `json:"warnings,omitempty"`
	Error    *fault.Summary `json:"error,omitempty"`
}

// JobOutput is a job with a part of its stdout and stderr, which are one stream. Its JSON is a contract.
type JobOutput struct {
	Job
	Output string `json:"output"`
	// Offset is where Output starts. It lies past the one that was asked for if that part is no longer kept.
	Offset     int64 `json:"offset"`
	NextOffset int64 `json:"next_offset"`
}

// jobEndTimeout bounds the wait for a job that has to end. Ending a command may take stopping its container.
const jobEndTimeout = 2 * time.Minute

// Jobs lists a sandbox's jobs, oldest first. Like the other functions on jobs, it starts no sandbox.
func Jobs(ctx context.Context, box *record.Sandbox) ([]Job, error) {
	ids, err := jobIDs(box)
	jobs := []Job{}
	for _, id := range ids {
		stored, unread := jobFolder{box, id}.readSettled(ctx)
		if unread == nil {
			jobs = append(jobs, stored.Job)
		} else if fault.CodeOf(unread) != fault.NotFound {
			err = errors.Join(err, unread)
		}
	}
	return jobs, err
}

// ReadJob returns up to limit bytes of a job's output, or with 0 all that is kept. A negative offset counts from the
// end. A job that it returns as ended prints nothing more.
func ReadJob(ctx context.Context, box *record.Sandbox, id int, offset, limit int64) (JobOutput, error) {
	folder := jobFolder{box, id}
	stored, err := folder.readSettled(ctx)
	if err != nil {
		return JobOutput{}, err
	}
	part, err := folder.output(stored).read(offset, limit, stored.State != JobRunning)
	stored.OutputBytes = part.total
	return JobOutput{stored.Job, string(part.data), part.start, part.start + int64(len(part.data))}, err
}

// WaitForJob returns a job once it has ended, or as it stands after timeout, which is no limit if zero.
// Meanwhile it calls look, if that is set, again and again.
func WaitForJob(
	ctx context.Context, box *record.Sandbox, id int, timeout time.Duration, look func() error,
) (Job, error) {
	stored, err := jobFolder{box, id}.wait(ctx, timeout, look)
	return stored.Job, err
}

func (f jobFolder) wait(ctx context.Context, timeout time.Duration, look func() error) (storedJob, error) {
	const interval = 50 * time.Millisecond
	for began := time.Now(); ; {
		stored, err := f.read(ctx, nil)
		if err != nil || stored.State != JobRunning || timeout > 0 && time.Since(began) >= timeout {
			return stored, err
		}
		if look != nil {
			err = look()
		}
		if err := errors.Join(err, timing.Sleep(ctx, interval)); err != nil {
			return stored, err
		}
	}
}

// readSettled gives the supervisor of a sandbox that has just stopped the moment that it needs to say so.
func (f jobFolder) readSettled(ctx context.Context) (storedJob, error) {
	if f.box.Stopped {
		return f.wait(ctx, record.CheckTimeout, nil)
	}
	return f.read(ctx, nil)
}

// KillJob ends a job with all that it started, and returns it once that is done. One that has ended stays as it is.
func KillJob(ctx context.Context, box *record.Sandbox, id int) (Job, error) {
	folder := jobFolder{box, id}
	stored, err := folder.read(ctx, func(supervisor int) error {
		err := syscall.Kill(supervisor, killSignal)
		return fault.OnlyIf(!errors.Is(err, syscall.ESRCH), err)
	})
	if err == nil {
		stored, err = folder.wait(ctx, jobEndTimeout, nil)
	}
	if err == nil && stored.State == JobRunning {
		err = fault.New(fault.Failed, "%s has not ended within %s", folder, jobEndTimeout).
			Hint("foundry goes on trying; `foundry stop %s` ends all of the sandbox's programs", box.Name)
	}
	return stored.Job, err
}

func (f jobFolder) String() string { return fmt.Sprintf("job %d of %s", f.id, f.box.Name) }
