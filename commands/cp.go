package commands

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/internal/record"
	"foundry/internal/transfer"
	"foundry/state"
)

type cpOptions struct{ dangerous bool }

func cpCommand(env *Env) *cli.Command {
	var opts cpOptions
	return &cli.Command{
		Name: "cp", ArgsUsage: "SRC DEST [flags]", Usage: "Copy files into or out of a sandbox",
		BashComplete: env.completeCopy,
		Flags: []cli.Flag{
			toggle(&opts.dangerous, "allow-dangerous-mount",
				"allow a path of the host that holds credentials, Docker, foundry's home or git's own files"),
			env.jsonFlag(),
		},
		Action: env.action(2, 2, opts.run),
	}
}

// completeCopy offers the sandboxes whose name has been begun, or else the host's files.
func (e *Env) completeCopy(c *cli.Context) {
	current := c.Args().Get(c.NArg() - 1)
	completer{e, current}.values(func() (words []string, _ error) {
		names, err := e.sandboxNames()
		for _, name := range names {
			if current != "" && strings.HasPrefix(name, current) {
				words = append(words, name+":")
			}
		}
		if len(words) == 0 {
			return files()
		}
		return words, err
	}, "", nil)
}

func (opts *cpOptions) run(ctx context.Context, env *Env, args []string) error {
	names, err := env.sandboxNames()
	if err != nil {
		return err
	}
	remote, err := remoteSide(args, names)
	if err != nil {
		return err
	}
	name, inside, _ := strings.Cut(args[remote], ":")
	box, err := env.lookUp(ctx, name, wholeName)
	if err != nil {
		return err
	}
	var base hostpath.Base
	if base.Dir, err = state.RealPath("."); err == nil {
		base.Home, err = state.UserHome(env.Getenv)
	}
	if err != nil {
		return err
	}
	move := transfer.In
	if remote == 0 {
		move = transfer.Out
	}
	request := transfer.Request{Host: base.Abs(args[1-remote]), Inside: inside, Dangerous: opts.dangerous}
	result, err := move(ctx, box, request)
	if err != nil {
		return err
	}
	const mostNamed = 20
	for _, skipped := range result.Skipped[:min(len(result.Skipped), mostNamed)] {
		env.printer.Warnf("%s is left out: it is %s", skipped.Path, skipped.Reason)
	}
	if more := len(result.Skipped) - mostNamed; more > 0 {
		env.printer.Warnf("%d more are left out, which --json lists", more)
	}
	env.printIfJSON(result)
	return nil
}

// remoteSide says which of the two arguments is NAME:PATH. names are the sandboxes.
func remoteSide(args, names []string) (int, error) {
	var known, possible []int
	for i, arg := range args {
		name, _, hasColon := strings.Cut(arg, ":")
		_, missing := os.Lstat(arg)
		switch exists := slices.Contains(names, name); {
		case arg == "":
			return 0, misusef("a path is empty")
		case !hasColon || !record.ValidName(name):
		case exists && missing == nil:
			return 0, fault.New(fault.Usage, "%q is both a file here and a path in %s", arg, name).
				Hint("write ./%s for the file, or spell the sandbox's path in another way", arg)
		case exists:
			known = append(known, i)
		case missing != nil:
			possible = append(possible, i)
		}
	}
	switch {
	case len(known) == 2:
		return 0, fault.New(fault.Usage, "both paths are in a sandbox").
			Hint("copy by way of a folder on this machine; a path of the host's can begin with ./")
	case len(known)+len(possible) == 0:
		return 0, misusef("one of the two paths must be NAME:PATH")
	}
	return slices.Concat(known, possible)[0], nil
}
