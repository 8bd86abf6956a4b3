package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"foundry/internal/confine"
	"foundry/internal/confine/jail"
	"foundry/internal/confine/srtsettings"
	"foundry/internal/gatewayd"
	"foundry/internal/plan"
	"foundry/internal/run"
	"foundry/network"
)

type runOptions struct {
	commandOptions
	confine  confine.Options
	settings string
	ports    []string
}

func runCommand(env *Env) *cli.Command {
	var opts runOptions
	return &cli.Command{
		Name: "run", ArgsUsage: "[flags] -- COMMAND...",
		Usage: "Confine a command to the current folder, without Docker",
		Flags: append([]cli.Flag{
			valued("allow", "let it reach `HOST`, such as example.com or localhost:5432 (repeatable)", opts.allow),
			parsed(&opts.confine.Network, "network", "the network `MODE`: limited, host-only or none",
				network.ParseMode).completes(oneOf(network.Limited, network.HostOnly, network.None)),
			repeated(&opts.ports, "port,p", "forward a port on the host's loopback to it, as `[HOSTPORT:]PORT`"),
			choice(&opts.confine.UnixSockets, "unix-sockets",
				"`WHICH` unix sockets it may use: own, none, or all, which opens the host's",
				jail.OwnSockets, jail.NoSockets, jail.AllSockets),
			toggle(&opts.confine.Repo, "repo",
				"let it write the whole repository, from a subfolder or a linked worktree"),
			repeated(&opts.confine.AllowWrite, "allow-write",
				"let it write `PATH`: a glob, or the very name of a protected path").completes(files),
			repeated(&opts.confine.DenyWrite, "deny-write", "keep `PATH` read-only, which may be a glob").
				completes(files),
			repeated(&opts.confine.AllowRead, "allow-read", "let it read the hidden `PATH`, which may be a glob").
				completes(files),
			repeated(&opts.confine.DenyRead, "deny-read", "hide `PATH`, which may be a glob").completes(files),
			textFlag(&opts.settings, "settings", "take hosts and paths from `FILE`, in sandbox-runtime's JSON format").
				completes(files),
			repeated(&opts.env, "env,e", "set a variable as `NAME=VALUE`, or pass NAME on although it looks secret"),
			userCommand(&opts.command, 0),
		}, opts.flags(env)...),
		Action: env.action(0, 0, opts.withExitCode("run", opts.run)),
	}
}

func (opts *runOptions) allow(host string) error {
	rule, err := network.ParseAllow(host)
	opts.confine.Allow = append(opts.confine.Allow, rule)
	return err
}

func (opts *runOptions) run(ctx context.Context, env *Env, _ []string) (int, error) {
	host, err := env.Host()
	if err != nil {
		return 0, err
	}
	if opts.confine.Variables, err = plan.ParseVariables(opts.env); err != nil {
		return 0, err
	}
	if opts.confine.Ports, err = gatewayd.ParsePorts(opts.ports); err != nil {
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
	place := run.Place{
		Executor: confinement, Name: "the command", NoSandbox: true,
		Workdir: confinement.Dir, Origin: confinement.Dir, RecordDir: confine.RecordDir(host.Home),
	}
	request := opts.request(env, confinement.Variables())
	result, err := newRunner(env, host).RunAt(ctx, host, confinement.Config, place, request)
	return opts.report(env, result, err)
}
