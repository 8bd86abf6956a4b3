package commands

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/urfave/cli/v2"

	"foundry/internal/fault"
	"foundry/internal/run"
	"foundry/internal/terminal"
)

// waitItem is an entry of `wait --json`.
type waitItem struct {
	Name string `json:"name"`
	run.SessionStatus
	Error *jsonError `json:"error,omitempty"`
}

type waitOptions struct{ limit time.Duration }

func waitCommand(env *Env) *cli.Command {
	var opts waitOptions
	return &cli.Command{
		Name: "wait", ArgsUsage: "NAME... [flags]", Usage: "Wait for the commands of sandboxes to end",
		BashComplete: env.completeEach(env.sandboxNames),
		Flags: []cli.Flag{
			parsed(&opts.limit, "timeout",
				"stop waiting after `DURATION`, and leave the commands running", parseDuration),
			env.jsonFlag(),
		},
		Action: env.action(1, many, opts.run),
	}
}

func (opts *waitOptions) run(ctx context.Context, env *Env, names []string) error {
	boxes, err := env.openEach(ctx, names)
	if err != nil {
		return err
	}
	waiting, errLate := ctx, fmt.Errorf("it is still running after %s", opts.limit)
	if opts.limit > 0 {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeoutCause(ctx, opts.limit, errLate)
		defer cancel()
	}
	items, failures := make([]waitItem, len(boxes)), make([]error, len(boxes))
	var waiters sync.WaitGroup
	for i, box := range boxes {
		waiters.Go(func() {
			session, err := run.WaitForSession(waiting, box, nil)
			if err != nil && waiting.Err() != nil {
				err = context.Cause(waiting)
			}
			items[i], failures[i] = waitItem{box.Name, session, errorJSON(err)}, err
		})
	}
	if waiters.Wait(); ctx.Err() != nil {
		return context.Cause(ctx)
	}
	code := 0
	t := terminal.Table{Headings: []string{"NAME", "EXIT", "TIME"}}
	for i, item := range items {
		t.Add(item.Name, describeExit(item.SessionStatus), describeTime(item.SessionStatus))
		if errors.Is(failures[i], errLate) {
			code = run.ExitTimeout
		} else if failures[i] != nil || item.ExitCode == nil || *item.ExitCode != 0 {
			code = max(code, exitFailed)
		}
		if failures[i] != nil {
			reportFailure(env, item.Name, failures[i])
		}
	}
	if !env.printIfJSON(items) {
		env.printer.Table(t)
	}
	return fault.OnlyIf(code != 0, &exitError{code: code})
}

func describeExit(session run.SessionStatus) string {
	switch session.State {
	case run.CommandExited:
		return strconv.Itoa(*session.ExitCode)
	case run.CommandRunning, run.CommandKilled:
		return string(session.State)
	}
	return "-"
}

func describeTime(session run.SessionStatus) string {
	if session.State != run.CommandExited && session.State != run.CommandRunning {
		return "-"
	}
	return time.Duration(session.Seconds * float64(time.Second)).Round(time.Second).String()
}
