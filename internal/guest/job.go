package guest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"foundry/internal/proctree"
)

const (
	startJobCall call[startJobRequest, proctree.Mark] = "start-job"
	readJobCall  call[readJobRequest, JobReport]      = "read-job"
	killJobCall  call[processID, none]                = "kill-job"
)

// MaxJobInput bounds a job's input, which is sent with its command.
const MaxJobInput = 4 << 20

// Job names a command that needs no client: the container's main process keeps its output and ends it on time.
// Any other guest ends it with the connection. A Job may be stored, for another client to go on with.
type Job struct {
	ID   processID     `json:"id"`
	Mark proctree.Mark `json:"mark"`
}

type startJobRequest struct {
	execRequest
	Input   []byte        `json:"input"`
	Timeout time.Duration `json:"timeout"`
}

type readJobRequest struct {
	ID    processID `json:"id"`
	After uint64    `json:"after"`
}

// JobReport is the next part of a job's output. Only the last has an End.
type JobReport struct {
	Number uint64     `json:"number"`
	Output []JobChunk `json:"output"`
	End    *JobEnd    `json:"end,omitempty"`
}

// JobChunk is output of one stream.
type JobChunk struct {
	Stderr bool   `json:"stderr,omitempty"`
	Data   []byte `json:"data"`
}

// JobEnd is how a job ended. The status is its own unless one of the other fields is set.
type JobEnd struct {
	ExitStatus
	Killed   bool `json:"killed,omitempty"`
	TimedOut bool `json:"timed_out,omitempty"`
	// Failure is why some of its processes may still be running.
	Failure string `json:"failure,omitempty"`
}

// Jobs starts, follows and ends a container's jobs.
type Jobs struct{ client *Client }

// Jobs returns those of the client's container.
func (c *Client) Jobs() Jobs { return Jobs{c} }

// Start is Client.Exec for a job, which is killed after timeout unless that is zero. It reads Stdin to its end first.
func (j Jobs) Start(ctx context.Context, cmd Command, timeout time.Duration) (job Job, err error) {
	job.ID = processID(rand.Uint64())
	in := startJobRequest{execRequest: cmd.request(job.ID), Timeout: timeout}
	if cmd.Stdin != nil {
		if in.Input, err = io.ReadAll(cmd.Stdin); err != nil {
			return job, fmt.Errorf("read the command's input: %w", err)
		}
	}
	// Hanging up before the guest has answered would leave a job that nobody knows of.
	if err = context.Cause(ctx); err == nil {
		ctx = context.WithoutCancel(ctx)
		job.Mark, err = startJobCall.do(ctx, j.client, in)
		if err != nil && !errors.Is(err, ErrUnreachable) && !errors.As(err, new(*replyError)) {
			if unended := j.Kill(ctx, job); unended != nil {
				err = fmt.Errorf("%w, and the command may be running: %s", err, unended.Error())
			}
		}
	}
	return job, err
}

// Read returns the report that follows the one numbered after, which the guest then forgets. It waits a while for
// news. With zero, it starts at the beginning of the lines that no client has finished. It fails with ErrLost if the
// guest doesn't have the job.
func (j Jobs) Read(ctx context.Context, job Job, after uint64) (JobReport, error) {
	return readJobCall.do(ctx, j.client, readJobRequest{job.ID, after})
}

// Kill asks for a job's end. Read tells what comes of that.
func (j Jobs) Kill(ctx context.Context, job Job) error {
	return errorOf(killJobCall.do(ctx, j.client, job.ID))
}

// KillLost ends what is left of a job that the guest doesn't have. It fails with ErrStillRunning.
func (j Jobs) KillLost(ctx context.Context, job Job) error {
	return (&Process{client: j.client, id: job.ID, mark: job.Mark}).kill(ctx)
}
