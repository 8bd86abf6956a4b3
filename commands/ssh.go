package commands

import (
	"context"
	"os"
	"path/filepath"
	"syscall"

	"github.com/urfave/cli/v2"

	"foundry/internal/fault"
	"foundry/internal/hostprogram"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/sshserver"
	"foundry/internal/terminal"
	"foundry/state"
)

func sshConfigCommand(env *Env) *cli.Command {
	return &cli.Command{
		Name: "ssh-config", ArgsUsage: "[flags]", Usage: "Print the settings for ssh NAME.foundry",
		Flags:  []cli.Flag{env.jsonFlag()},
		Action: env.action(0, 0, runSSHConfig),
	}
}

func runSSHConfig(_ context.Context, env *Env, _ []string) error {
	home, err := state.FindHome(env.Getenv)
	if err != nil {
		return err
	}
	configFile, err := state.ConfigFile(env.Getenv)
	if err != nil {
		return err
	}
	program, err := lastingPath()
	if err != nil {
		return err
	}
	configHome := filepath.Dir(filepath.Dir(configFile))
	text, err := sshserver.Config(sshserver.Paths{Program: program, Home: home, ConfigHome: configHome})
	if err == nil && !env.printIfJSON(struct {
		Config string `json:"config"`
	}{text}) {
		env.printer.Printf("%s", text)
	}
	return err
}

// lastingPath finds this program. It prefers a link on the PATH, which a package manager keeps through an upgrade.
func lastingPath() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if link, err := hostprogram.LookPath("foundry"); err == nil && state.Follow(link).End == state.Follow(self).End {
		return link, nil
	}
	return self, nil
}

func sshProxyCommand(env *Env) *cli.Command {
	return &cli.Command{
		Name: sshserver.ProxyArgument, ArgsUsage: "HOST", Hidden: true, Action: env.action(1, 1, onHost(runSSHProxy)),
	}
}

func runSSHProxy(ctx context.Context, env *Env, host *record.Host, args []string) error {
	if terminal.IsTerminal(env.streams.In) {
		return fault.New(fault.Usage, "this command is for ssh to start").Hint("see `foundry help ssh-config`")
	}
	name, err := startForSSH(ctx, env, args[0])
	if err != nil {
		return err
	}
	key, err := sshserver.HostKey(ctx, host.Home)
	if err != nil {
		return err
	}
	// The terminal's signals are for ssh: sftp goes on after Ctrl-C. When ssh ends, so does the input.
	signals, restore := env.interrupts.divert()
	defer restore()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		for received := range signals {
			if received == syscall.SIGTERM {
				stop()
			}
		}
	}()
	runner := newRunner(env, host)
	runner.OverSSH = true
	return sshserver.Server{
		Key: key, Sandbox: &sshserver.Named{Host: host, Name: name, Runner: runner},
		Explain: explainOverSSH, Warn: func(err error) { env.printer.Warnf("%v", err) },
	}.Serve(ctx, env.streams.In, env.streams.Out)
}

// startForSSH starts the sandbox that a host stands for, and returns its name.
func startForSSH(ctx context.Context, env *Env, host string) (string, error) {
	names, err := env.sandboxNames()
	if err != nil {
		return "", err
	}
	name, err := sshserver.NameOf(host, names)
	if err != nil {
		return "", err
	}
	// An editor remembers its host, which must not come to mean another sandbox.
	box, err := env.lookUp(ctx, name, wholeName)
	if err != nil {
		return "", err
	}
	return name, sandbox.EnsureRunning(ctx, box)
}

func explainOverSSH(err error) (text string, code int) {
	return terminal.ErrorText(err), exitCodeOf(err)
}
