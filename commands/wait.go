package commands

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/urfave/cli/v2"

	"foundry/internal/record"
	"foundry/internal/run"
)

// waitItem is an entry of `wait --json`.
type waitItem struct {
	Name string `json:"name"`
	run.Job
	Error *jsonError `json:"error,omitempty"`
}

func waitCommand(env *Env) *command {
	var limit time.Duration
	return &command{
		name: "wait", group: groupReview, summary: "Wait for sandboxes' commands to end", usage: "NAME... [flags]", least: 1, most: many, json: true,
		details: "wait reports the exit code of the command that each sandbox was made with. A command that was stopped with its sandbox shows as killed.\n\n" +
			"foundry exits with 0 if every command did, with 124 after --timeout, and otherwise with 1.",
		examples: []string{"foundry wait try-1 try-2 try-3", "foundry wait $(foundry list -q) --timeout 30m"},
		flags:    []cli.Flag{parsed(&limit, "timeout", "stop waiting after `DURATION`, and leave the commands running", parseDuration)},
		run:      func(ctx context.Context, names []string) error { return runWait(ctx, env, distinct(names), limit) },
	}
}

// openAll returns all the named sandboxes, or none.
func (e *Env) openAll(ctx context.Context, names []string) (boxes []*record.Sandbox, err error) {
	boxes = make([]*record.Sandbox, len(names))
	for i, name := range names {
		if boxes[i], err = e.open(ctx, name); err != nil {
			return nil, err
		}
	}
	return boxes, nil
}

func runWait(ctx context.Context, env *Env, names []string, limit time.Duration) error {
	boxes, err := env.openAll(ctx, names)
	if err != nil {
		return err
	}
	waiting, errLate := ctx, fmt.Errorf("it is still running after %s", limit)
	if limit > 0 {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeoutCause(ctx, limit, errLate)
		defer cancel()
	}
	items, failures := make([]waitItem, len(boxes)), make([]error, len(boxes))
	var waiters sync.WaitGroup
	for i, box := range boxes {
		waiters.Go(func() {
			job, err := run.WaitForJob(waiting, box, nil)
			if err != nil && waiting.Err() != nil {
				err = context.Cause(waiting)
			}
			items[i], failures[i] = waitItem{box.Name, job, errorJSON(err)}, err
		})
	}
	if waiters.Wait(); ctx.Err() != nil {
		return context.Cause(ctx)
	}
	code := 0
	t := table{headings: []string{"NAME", "EXIT", "TIME"}}
	for i, item := range items {
		t.add(item.Name, describeExit(item.Job), describeTime(item.Job))
		if errors.Is(failures[i], errLate) {
			code = run.ExitTimeout
		} else if failures[i] != nil || item.ExitCode == nil || *item.ExitCode != 0 {
			code = max(code, exitFailed)
		}
		if failures[i] != nil {
			env.reportFailure(item.Name, failures[i])
		}
	}
	if env.JSON {
		env.printJSON(items)
	} else {
		env.printTable(t)
	}
	if code == 0 {
		return nil
	}
	return &exitError{code: code}
}

func describeExit(job run.Job) string {
	switch job.State {
	case run.JobExited:
		return strconv.Itoa(*job.ExitCode)
	case run.JobRunning, run.JobKilled:
		return string(job.State)
	}
	return "-"
}

func describeTime(job run.Job) string {
	if job.State != run.JobExited && job.State != run.JobRunning {
		return "-"
	}
	return time.Duration(job.Seconds * float64(time.Second)).Round(time.Second).String()
}
