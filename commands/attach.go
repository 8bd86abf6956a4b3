package commands

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/run"
	"foundry/internal/sandbox"
	"foundry/internal/status"
	"foundry/state"
)

type attachOptions struct{ last bool }

func attachCommand(env *Env) *cli.Command {
	var opts attachOptions
	return &cli.Command{
		Name: "attach", ArgsUsage: "[NAME] [flags]", Usage: "Join a sandbox's terminal session",
		Flags:        []cli.Flag{toggle(&opts.last, "last", "join the sandbox that you used last")},
		BashComplete: env.completeFirst(env.sandboxNames),
		Action:       env.action(0, 1, opts.run),
	}
}

func (opts *attachOptions) run(ctx context.Context, env *Env, args []string) error {
	if opts.last && len(args) > 0 {
		return misusef("give either a NAME or --last")
	}
	box, err := env.choose(ctx, args, opts.last)
	if err != nil {
		return err
	}
	if !env.streams.Interactive() {
		return fault.New("no_terminal", "attach needs a terminal").
			Hint("in a script, use `foundry exec %s -- COMMAND`", box.Name)
	}
	return attach(ctx, env, box, nil)
}

// attach joins the session. command is for an image with no tmux, and may be nil.
func attach(ctx context.Context, env *Env, box *record.Sandbox, command []string) error {
	if err := sandbox.EnsureRunning(ctx, box); err != nil {
		return err
	}
	env.printer.Sayf(`Attaching to %s. Ctrl-\ detaches.`, box.Name)
	session := run.Command{Args: command}
	session.Stdin, session.Stdout, session.Stderr = env.streams.In, env.streams.Out, env.streams.Err
	release, err := takeTerminal(env, &session)
	if err != nil {
		return err
	}
	code, err := run.Attach(ctx, box, session)
	if err = errors.Join(err, release()); err != nil || code > 128 {
		env.printer.Printf("%s", resetScreen)
	}
	if err != nil {
		return err
	}
	env.printer.Sayf("Left %[1]s. `foundry attach %[1]s` goes back, and `foundry destroy %[1]s` removes it.", box.Name)
	return &exitError{code: code}
}

// choose returns the sandbox that args name, or with no name the one that the user most likely means.
func (e *Env) choose(ctx context.Context, args []string, last bool) (*record.Sandbox, error) {
	if len(args) > 0 {
		return e.open(ctx, args[0])
	}
	host, err := e.Host()
	if err != nil {
		return nil, err
	}
	boxes, err := sandbox.All(ctx, host)
	if err != nil {
		return nil, err
	}
	if len(boxes) == 0 {
		return nil, fault.New(fault.NotFound, "there are no sandboxes").Hint("make one with `foundry new REPO`")
	}
	slices.SortStableFunc(boxes, func(a, b *record.Sandbox) int { return b.LastUsed().Compare(a.LastUsed()) })
	if last || len(boxes) == 1 {
		return boxes[0], nil
	}
	if at := slices.IndexFunc(boxes, standsIn); at >= 0 {
		return boxes[at], nil
	}
	if !e.prompter.CanAsk() {
		names := make([]string, len(boxes))
		for i, box := range boxes {
			names[i] = box.Name
		}
		return nil, fault.New(fault.Usage, "there are %d sandboxes, and none is named", len(boxes)).Hint("name one of: %s", strings.Join(names, ", "))
	}
	infos := status.Infos(ctx, host, boxes)
	status.AddWork(ctx, host, boxes, infos)
	at, err := e.prompter.Pick(ctx, "Which sandbox?", sandboxTable(infos))
	return boxes[at], err
}

func standsIn(box *record.Sandbox) bool {
	dir, err := os.Getwd()
	if err == nil {
		dir, err = state.RealPath(dir)
	}
	return err == nil && state.Within(dir, box.Checkout().Dir())
}
