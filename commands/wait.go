package commands

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/run"
	"foundry/internal/terminal"
)

// waitItem is an entry of `wait --json`.
type waitItem struct {
	run.Waited
	Error *jsonError `json:"error,omitempty"`
}

type waitOptions struct{ run.WaitOptions }

func waitCommand(env *Env) *cli.Command {
	opts := waitOptions{run.WaitOptions{Until: run.UntilExit}}
	return &cli.Command{
		Name: "wait", ArgsUsage: "NAME... [flags]", Usage: "Wait for commands to end, or for agents to need you",
		BashComplete: env.completeEach(env.sandboxNames),
		Flags: []cli.Flag{
			choice(&opts.Until, "until", "wait for `EVENT`: exit (the default) or attention",
				run.UntilExit, run.UntilAttention),
			toggle(&opts.Any, "any", "return as soon as one of the sandboxes is ready"),
			parsed(&opts.Timeout, "timeout",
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
	results, err := run.Wait(ctx, boxes, opts.WaitOptions)
	if err != nil {
		return err
	}
	code, items := 0, make([]waitItem, len(results))
	t := terminal.Table{Headings: []string{"NAME", "EXIT", "TIME", "AGENT"}}
	for i, w := range results {
		items[i], code = waitItem{w, errorJSON(w.Err)}, max(code, opts.exitCode(w))
		t.Add(w.Name, describeExit(w.SessionStatus), describeTime(w.SessionStatus), string(w.Agent.State))
		if w.Err != nil {
			reportFailure(env, w.Name, w.Err)
		}
	}
	if !env.printIfJSON(items) {
		env.printer.Table(t)
	}
	return fault.OnlyIf(code != 0, &exitError{code: code})
}

func (opts *waitOptions) exitCode(w run.Waited) int {
	switch {
	case errors.Is(w.Err, run.ErrTimeout):
		return run.ExitTimeout
	case w.Err != nil:
		return exitFailed
	case opts.Until == run.UntilAttention && w.Agent.State != record.AgentExited, w.ExitCode != nil && *w.ExitCode == 0:
		return 0
	}
	return exitFailed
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
