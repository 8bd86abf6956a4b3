package mcpserver

import (
	"context"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/redact"
	"foundry/internal/run"
)

// jobTools are the tools for commands that run in the background.
type jobTools struct{ *server }

func (t jobTools) add(life context.Context) {
	addTool(life, t.server, &mcp.Tool{
		Name: "start_job",
		Description: "Start a command in the background of a sandbox, such as a dev server or a long test run, " +
			"and get its job at once. It goes on until it exits, you kill it or the sandbox stops.",
	}, t.start)
	addTool(life, t.server, &mcp.Tool{
		Name: "read_job",
		Description: "Get a job's state and its output, with stdout and stderr together. It can wait for the job " +
			"to end. The state is running, exited, timed_out, killed, stopped (with its sandbox) or failed.",
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
	}, t.read)
	addTool(life, t.server, &mcp.Tool{
		Name: "kill_job", Description: "End a job, and all that it started. Its output can still be read.",
		Annotations: &mcp.ToolAnnotations{IdempotentHint: true},
	}, t.kill)
	addTool(life, t.server, &mcp.Tool{
		Name: "list_jobs", Description: "List a sandbox's jobs, also those from before this connection.",
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
	}, t.list)
}

type startJobInput struct {
	commandInput
	TimeoutSeconds uint32 `json:"timeout_seconds,omitempty" jsonschema:"end it after this long; no limit by default"`
}

type jobInput struct {
	inSandbox
	Job int `json:"job" jsonschema:"the job's id, from start_job or list_jobs"`
}

func (in jobInput) describe() (string, []string) { return in.Sandbox, []string{fmt.Sprint(in.Job)} }

type readJobInput struct {
	jobInput
	Offset      int64  `json:"offset,omitempty" jsonschema:"an earlier next_offset, or -N for the last N bytes"`
	WaitSeconds uint32 `json:"wait_seconds,omitempty" jsonschema:"first wait up to this long for the job to end"`
	MaxOutput   uint32 `json:"max_output,omitempty" jsonschema:"bytes to return; 65536 by default, at most 524288"`
}

type jobsOutput struct {
	Jobs []run.Job `json:"jobs"`
}

func (t jobTools) start(ctx context.Context, box *record.Sandbox, in startJobInput) (run.Job, error) {
	request, err := in.request(t.server)
	if err != nil {
		return run.Job{}, err
	}
	request.Timeout = time.Duration(in.TimeoutSeconds) * time.Second
	return newRunner(box.Host).StartJob(ctx, box, request)
}

func (t jobTools) read(ctx context.Context, box *record.Sandbox, in readJobInput) (run.JobOutput, error) {
	limit, err := outputLimitOf(in.MaxOutput)
	wait := time.Duration(in.WaitSeconds) * time.Second
	if err != nil {
		return run.JobOutput{}, err
	} else if wait > maxTimeout {
		return run.JobOutput{}, fault.New(fault.Usage, "wait_seconds is at most %.0f", maxTimeout.Seconds())
	}
	read := func(offset, limit int64) (run.JobOutput, error) {
		out, err := run.ReadJob(ctx, box, in.Job, offset, limit)
		// Redacting a part would miss a value that the offset splits.
		if err == nil && t.Redact && !out.Redacted {
			return run.JobOutput{}, fault.New(fault.Refused, "job %d was started without --redact", in.Job).
				Hint("this server shows only redacted output; start the command again")
		}
		return out, err
	}
	var reported int64
	reportLastLine := func() error {
		out, err := read(-maxNote, maxNote)
		if err == nil && out.NextOffset > reported {
			reported = out.NextOffset
			box.Host.Report.Detail(out.Output)
		}
		return err
	}
	if wait > 0 {
		if _, err := run.WaitForJob(ctx, box, in.Job, wait, reportLastLine); err != nil {
			return run.JobOutput{}, err
		}
	}
	return read(in.Offset, limit)
}

func (t jobTools) kill(ctx context.Context, box *record.Sandbox, in jobInput) (run.Job, error) {
	job, err := run.KillJob(ctx, box, in.Job)
	return t.shown(job), err
}

func (t jobTools) list(ctx context.Context, box *record.Sandbox, _ inSandbox) (jobsOutput, error) {
	jobs, err := run.Jobs(ctx, box)
	for i, job := range jobs {
		jobs[i] = t.shown(job)
	}
	return jobsOutput{jobs}, err
}

// shown leaves out what may quote output that was not redacted.
func (t jobTools) shown(job run.Job) run.Job {
	if t.Redact && !job.Redacted {
		job.Denials, job.Warnings = nil, nil
		if job.Error != nil {
			job.Error.Message = redact.Mask(job.Error.Message)
		}
	}
	return job
}
