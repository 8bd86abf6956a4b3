package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"foundry/credentials"
	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/run"
	"foundry/internal/terminal"
)

type loginOptions struct{ remove bool }

func loginCommand(env *Env) *cli.Command {
	var opts loginOptions
	return &cli.Command{
		Name: "login", ArgsUsage: strings.Join(credentials.LoginNames, "|") + " [flags]",
		Usage:        "Store a key for an agent or GitHub, for every new sandbox",
		BashComplete: env.completeFirst(oneOf(credentials.LoginNames...)),
		Flags:        []cli.Flag{toggle(&opts.remove, "remove", "forget the stored key"), env.jsonFlag()},
		Action:       env.action(1, 1, onHost(opts.run)),
	}
}

// loginReport is the JSON of login.
type loginReport struct {
	Name string `json:"name"`
	// Result is stored, removed or absent.
	Result   string `json:"result"`
	Variable string `json:"variable,omitempty"`
	// Store is keyring or file.
	Store string `json:"store,omitempty"`
}

func (opts *loginOptions) run(ctx context.Context, env *Env, host *record.Host, args []string) error {
	// The argument is not quoted, since it may be the key.
	if !slices.Contains(credentials.LoginNames, args[0]) {
		return misusef("login takes one of %s", strings.Join(credentials.LoginNames, ", "))
	}
	login := credentials.LoginOf(host.Home, args[0])
	if opts.remove {
		return removeLogin(ctx, env, login)
	}
	// What could fail later fails before the user has made a token.
	cfg, err := host.UserConfig()
	if err != nil {
		return err
	}
	if err := host.Home.Create(); err != nil {
		return err
	}
	key, err := readKey(ctx, env, host, login.Name())
	if err != nil {
		return err
	}
	saved, err := login.Save(ctx, key)
	if err != nil {
		return err
	}
	report, place := loginReport{login.Name(), "stored", saved.Env, "keyring"}, "the system's keyring"
	if saved.NoKeyring != nil {
		report.Store, place = "file", string(login)
		host.Report.Warn("the key is in a file that only you can read, unencrypted, as the keyring can't be used: %v",
			saved.NoKeyring)
	}
	if saved.Leftover != nil {
		host.Report.Warn("%v", saved.Leftover)
	}
	if !env.printIfJSON(report) {
		env.printer.Resultf("stored %s for %s in %s", saved.Env, login.Name(), place)
	}
	if grants, err := cfg.Grants(host.Home, env.Getenv); err != nil {
		host.Report.Warn("%v", err)
	} else if warning := login.Conflict(saved.Env, grants); warning != "" {
		host.Report.Warn("%s", warning)
	}
	if saved.Replaced == saved.Env {
		env.printer.Sayf("`foundry refresh-credentials --all` gives it to the sandboxes that have the earlier one.")
	} else if saved.Replaced != "" {
		env.printer.Sayf("A sandbox that has the earlier %s needs `foundry rebuild NAME`.", saved.Replaced)
	}
	return nil
}

func removeLogin(ctx context.Context, env *Env, login credentials.Login) error {
	existed, err := login.Remove(ctx)
	if err != nil {
		return err
	}
	if !existed {
		env.printIfJSON(loginReport{Name: login.Name(), Result: "absent"})
		env.printer.Sayf("There is no login for %s.", login.Name())
		return nil
	}
	if !env.printIfJSON(loginReport{Name: login.Name(), Result: "removed"}) {
		env.printer.Resultf("removed the login for %s", login.Name())
	}
	env.printer.Sayf("The key is not revoked, and running sandboxes go on using it until they stop.")
	return nil
}

func readKey(ctx context.Context, env *Env, host *record.Host, name string) (credentials.Secret, error) {
	var text string
	var err error
	switch {
	case !terminal.IsTerminal(env.streams.In):
		text, err = readPipedKey(ctx, env.streams.In)
	case !env.prompter.CanAsk():
		err = misusef("login needs a terminal on stderr too, or else the key on stdin")
	case name == "claude":
		return setupToken(ctx, env, host)
	default:
		text, err = env.prompter.AskSecret(ctx, fmt.Sprintf("Paste the key for %s, which won't be shown:", name))
	}
	if text == "" && err == nil {
		err = fault.New(fault.Credential, "no key was given").Hint("run it on a terminal, or give the key on stdin")
	}
	return credentials.NewSecret(text), err
}

func setupToken(ctx context.Context, env *Env, host *record.Host) (credentials.Secret, error) {
	keys := terminal.NewKeyboard(env.streams.In)
	defer keys.Stop()
	return run.SetupToken(ctx, host, run.Command{Stdin: keys, Stdout: env.streams.Err},
		func(command *run.Command) (func() error, error) { return takeTerminal(env, command) })
}

// readPipedKey takes the first line, as `pass` keeps notes on the later ones.
func readPipedKey(ctx context.Context, stdin io.Reader) (string, error) {
	const patience = 2 * time.Minute // for a password manager to be unlocked
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errors.New("stdin didn't end within "+patience.String()))
	defer cancel()
	var data []byte
	read := make(chan error, 1)
	go func() {
		var err error
		data, err = io.ReadAll(io.LimitReader(stdin, 2*credentials.MaxSecretLength))
		read <- err
	}()
	select {
	case err := <-read:
		return credentials.FirstLine(data), err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}
