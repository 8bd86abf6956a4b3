package commands

import (
	"context"
	"runtime/debug"

	"github.com/urfave/cli/v2"

	"foundry/internal/confine"
	"foundry/internal/confine/srtsettings"
	"foundry/internal/plan"
	"foundry/internal/run"
	"foundry/network"
)

type runOptions struct {
	guardOptions
	confine  confine.Options
	command  []string
	env      []string
	settings string
}

func runCommand(env *Env) *command {
	var opts runOptions
	c := &command{
		name: "run", group: groupWork, summary: "Confine a command in the current folder, without Docker", usage: "[flags] -- COMMAND...",
		json: true, tail: &opts.command, bareTail: true,
		details: "The command can write only the current folder and its own $TMPDIR. It can read all but your credentials and foundry's home. " +
			"It reaches only the allowed hosts, through the gateway, and holds placeholders for your keys.\n\n" +
			"Files that would later run on the host, such as git's hooks and editor settings, are read-only, and new ones go to quarantine. " +
			"It takes bubblewrap on Linux and Seatbelt on macOS, and never runs the command without them. `foundry audit --run` shows the log.\n\n" + guardDetails,
		examples: []string{
			"foundry run -- npm test",
			"foundry run --allow api.example.com --allow-write ~/.cache -- make",
			"foundry run --deny-read .env -- sh -c './build.sh | tee log'",
			"foundry run --settings ~/.srt-settings.json -- ./install.sh",
		},
		flags: append([]cli.Flag{
			valued("allow", "let it reach `HOST`, such as example.com or localhost:5432 (repeatable)", func(value string) error {
				rule, err := network.ParseAllow(value)
				opts.confine.Allow = append(opts.confine.Allow, rule)
				return err
			}),
			repeated(&opts.confine.AllowWrite, "allow-write", "let it write `PATH`, which may be a glob"),
			repeated(&opts.confine.DenyRead, "deny-read", "hide `PATH`, which may be a glob"),
			text(&opts.settings, "settings", "take hosts and paths from `FILE`, in sandbox-runtime's JSON format"),
			repeated(&opts.env, "env,e", "set a variable as `NAME=VALUE`, or keep NAME though it looks secret"),
		}, opts.flags()...),
	}
	c.run = func(ctx context.Context, _ []string) error {
		if len(opts.command) == 0 {
			return c.misuse("run needs a command")
		}
		return commandExit(runRun(ctx, env, opts))
	}
	return c
}

func runRun(ctx context.Context, env *Env, opts runOptions) (int, error) {
	// A short command would else spend a tenth of its time on a garbage collection.
	debug.SetGCPercent(400)
	host, err := env.Manager()
	if err != nil {
		return 0, err
	}
	if opts.confine.Variables, err = plan.ParseVariables(opts.env); err != nil {
		return 0, err
	}
	if opts.settings != "" {
		if opts.confine.Settings, err = srtsettings.Read(opts.settings); err != nil {
			return 0, err
		}
	}
	opts.confine.ListMoves = env.JSON
	confinement, err := confine.Open(ctx, host.Home, opts.confine, host.Report)
	if err != nil {
		return 0, err
	}
	guard, err := run.Configured(confinement.Config, host.Home, env.Getenv)
	if err != nil {
		return 0, err
	}
	guard.Executor, guard.Dir = confinement, confine.RecordDir(host.Home)
	guard.Place, guard.NoSandbox = "the command", true
	guard.Origin, guard.Variables = confinement.Dir, confinement.Variables()
	return env.runGuarded(ctx, guard, opts.guardOptions, confinement.Dir, opts.command)
}
