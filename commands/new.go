package commands

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/urfave/cli/v2"

	"foundry/internal/config"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/run"
	"foundry/internal/sandbox"
	"foundry/internal/status"
	"foundry/internal/timing"
	"foundry/network"
)

type newOptions struct {
	request        plan.Request
	command        []string
	count          int
	detach, dryRun bool
	timings        bool
}

func newCommand(env *Env) *command {
	var opts newOptions
	request := &opts.request
	c := &command{
		name: "new", group: groupWork, summary: "Make a sandbox from a repository",
		usage: "[REPO] [BRANCH] [FROM] [flags] [-- COMMAND...]", most: 3, tail: &opts.command, json: true,
		details: "REPO is owner/repo on GitHub, an https, ssh, scp-style or file URL, or a path. It is the current folder if left out. " +
			"BRANCH is checked out if the repository has it, and otherwise made from FROM, by default the repository's HEAD. " +
			"With no BRANCH a fresh one is made.\n\n" +
			"On a terminal, new attaches to the sandbox. COMMAND runs in that session, attached or not.",
		examples: []string{
			"foundry new owner/repo",
			"foundry new . fix-login main --name login -- claude",
			`foundry new . --name try --count 3 -- claude -p "fix the test"`,
			"foundry new . --detach --allow api.example.com --mount ~/data:/data:ro",
		},
		flags: []cli.Flag{
			text(&request.Name, "name", "call the sandbox `NAME`, in place of <repo>-<branch>"),
			text(&request.From, "from", "make the branch from `FROM`: a branch, tag or commit"),
			text(&request.Image, "image", "use `IMAGE`, which needs sh and git"),
			parsed(&request.Network, "network", "network `MODE`: limited, host-only or none", network.ParseMode),
			repeated(&request.Allow, "allow", "let the sandbox reach `HOST`"),
			repeated(&request.Ports, "port,p", "forward a port of the host's loopback, as `[HOSTPORT:]PORT`"),
			repeated(&request.Mounts, "mount,v", "mount a host path, as `SRC:DEST[:ro]`"),
			repeated(&request.Copies, "copy,c", "copy a host path in, as `SRC[:DEST]`"),
			repeated(&request.Env, "env,e", "set a variable, as `NAME[=VALUE]`"),
			text(&request.Workdir, "wd", "start commands in the repository's `FOLDER`"),
			toggle(&request.Sparse, "sparse", "check out only the folder of --wd"),
			toggle(&request.Dirty, "dirty", "bring a local repository's uncommitted changes"),
			toggle(&request.NoSubmodules, "no-submodules", "leave submodules empty"),
			optional(&request.Memory, "memory", "limit memory to `SIZE`, such as 4g", config.ParseSize),
			optional(&request.CPUs, "cpus", "limit the sandbox to `N` CPUs", parseNumber),
			repeated(&request.Labels, "label", "label it `KEY[=VALUE]`, for list and destroy-all"),
			toggle(&request.Trust, "trust", "grant what the repository's own settings ask for"),
			toggle(&request.AllowDangerousMount, "allow-dangerous-mount", "allow a mount or copy that exposes credentials, Docker or foundry's home"),
			parsed(&opts.count, "count", "make `N` sandboxes from one commit, with numbered names and branches", parseCount),
			toggle(&opts.detach, "detach,d", "don't attach"),
			toggle(&opts.timings, "timings", "print where the time went"),
			toggle(&opts.dryRun, "dry-run", "print the plan and the compose file, and change nothing"),
		},
	}
	c.flags = append(c.flags, accessFlags(&request.Access)...)
	c.flags = append(c.flags, needsFlags(&request.NeedsRequest)...)
	c.run = func(ctx context.Context, args []string) error {
		if len(args) == 3 && request.From != "" && request.From != args[2] {
			return c.misuse("FROM is given twice, as %q and as %q", args[2], request.From)
		}
		request.Repo = "."
		for i, dest := range []*string{&request.Repo, &request.Branch, &request.From}[:len(args)] {
			*dest = args[i]
		}
		request.Command = opts.command
		return runNew(ctx, env, opts)
	}
	return c
}

func runNew(ctx context.Context, env *Env, opts newOptions) error {
	host, err := env.Manager()
	if err != nil {
		return err
	}
	showTimings := func() {}
	if opts.timings {
		var recorder *timing.Recorder
		ctx, recorder = timing.Record(ctx)
		showTimings = sync.OnceFunc(func() { env.printTimings(recorder) })
		defer showTimings()
	}
	if opts.count > 0 {
		return runFanOut(ctx, env, host, opts)
	}
	if opts.dryRun {
		preview, err := plan.DryRun(ctx, host, opts.request)
		if err == nil {
			env.printPreview(preview, opts.command)
		}
		return err
	}
	box, err := sandbox.Create(ctx, host, opts.request)
	if err != nil {
		return err
	}
	attaching := env.onTerminal() && !opts.detach && !env.JSON
	pending := opts.command
	if len(pending) > 0 {
		begun, err := run.BeginSession(ctx, box, pending, attaching)
		if err != nil {
			// Nothing has run in it, so there is nothing to save.
			undo := sandbox.Destroy(context.WithoutCancel(ctx), box, sandbox.DestroyOptions{Purge: true})
			return errors.Join(err, undo.Err)
		}
		if begun {
			pending = nil
		}
	}
	env.made()
	showTimings()
	env.sayf("%s is ready, on the branch %s at %.10s, with its files in %s", box.Name, box.Branch, box.Base, box.Checkout().Dir())
	if attaching {
		return env.attach(ctx, box, pending)
	}
	env.printSandbox(ctx, box)
	return nil
}

// printSandbox ends a command that made a sandbox: its name is the result.
func (e *Env) printSandbox(ctx context.Context, box *record.Sandbox) {
	if e.JSON {
		e.printJSON(status.Describe(ctx, box))
		return
	}
	e.printf("%s\n", box.Name)
	e.sayf("Join it with `foundry attach %s`", box.Name)
}

func (e *Env) printPreview(preview plan.Preview, command []string) {
	if e.JSON {
		e.printJSON(preview)
		return
	}
	// As comments, the plan leaves the whole output a valid compose file.
	fields := infoFields(preview.Info)
	for _, spec := range preview.Copies {
		fields = append(fields, [2]string{"copy", fmt.Sprintf("%s to %s", spec.Source, spec.Target)})
	}
	fields = append(fields, [2]string{"command", strings.Join(command, " ")})
	for i := range fields {
		fields[i][0] = "# " + fields[i][0]
	}
	e.printFields(fields)
	e.printf("\n%s", preview.Compose)
}
