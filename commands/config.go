package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"foundry/internal/config"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/terminal"
	"foundry/state"
)

func configCommand(env *Env) *cli.Command {
	keys := env.completeFirst(func() ([]string, error) { return config.Keys(), nil })
	return &cli.Command{
		Name: "config", ArgsUsage: "[COMMAND] [flags]", Usage: "Show and change settings",
		Flags:  []cli.Flag{env.jsonFlag()},
		Action: env.action(0, 0, onHost(runConfig)),
		Subcommands: []*cli.Command{
			{
				Name: "get", ArgsUsage: "KEY", Usage: "Print one setting",
				Flags: []cli.Flag{env.jsonFlag()}, BashComplete: keys, Action: env.action(1, 1, onHost(runConfigGet)),
			},
			{
				Name: "set", ArgsUsage: "KEY VALUE", Usage: "Set a value in your own config file",
				BashComplete: keys, Action: env.action(2, 2, onHost(runConfigSet)),
			},
			{
				Name: "add", ArgsUsage: "KEY ITEM", Usage: "Add to a list in your own config file",
				BashComplete: keys, Action: env.action(2, 2, onHost(runConfigAdd)),
			},
			{Name: "path", Usage: "Print where your own config file is", Action: env.action(0, 0, runConfigPath)},
			{Name: "schema", Usage: "Print a config file's JSON Schema", Action: env.action(0, 0, runConfigSchema)},
		},
	}
}

func runConfigSet(ctx context.Context, env *Env, host *record.Host, args []string) error {
	return editConfig(env, host, func(editor config.Editor) error { return editor.Set(ctx, args[0], args[1]) })
}

func runConfigAdd(ctx context.Context, env *Env, host *record.Host, args []string) error {
	return editConfig(env, host, func(editor config.Editor) error { return editor.Add(ctx, args[0], args[1]) })
}

func runConfigPath(_ context.Context, env *Env, _ []string) error {
	path, err := state.ConfigFile(env.Getenv)
	if err == nil {
		env.printer.Printf("%s\n", path)
	}
	return err
}

func runConfigSchema(_ context.Context, env *Env, _ []string) error {
	schema, err := config.Schema()
	env.printer.Printf("%s", schema)
	return err
}

func editConfig(env *Env, host *record.Host, edit func(config.Editor) error) error {
	path, err := state.ConfigFile(env.Getenv)
	if err != nil {
		return err
	}
	if err := edit(config.Editor{Home: host.Home, Path: path}); err != nil {
		return err
	}
	env.printer.Sayf("Saved in %s.", path)
	return nil
}

func runConfig(ctx context.Context, env *Env, host *record.Host, _ []string) error {
	result, err := plan.ConfigHere(ctx, host)
	if err != nil {
		return err
	}
	path, err := state.ConfigFile(env.Getenv)
	if err != nil {
		return err
	}
	if env.JSON {
		env.printer.JSON(struct {
			Home string `json:"home"`
			File string `json:"file"`
			config.Result
		}{string(host.Home), path, result})
		return nil
	}
	t := terminal.Table{Headings: []string{"KEY", "VALUE", "LAYER", "SET IN"}}
	for _, value := range result.Values {
		t.Add(value.Key, value.Value, string(value.Layer), value.Place())
	}
	for _, value := range result.Withheld {
		t.Add(value.Key, value.Value, string(value.Layer), value.Place()+" (waits for `foundry trust`)")
	}
	env.printer.Table(t)
	env.printer.Sayf("Your config file is %s, and the foundry home is %s.", path, host.Home)
	return nil
}

func runConfigGet(ctx context.Context, env *Env, host *record.Host, args []string) error {
	result, err := plan.ConfigHere(ctx, host)
	if err != nil {
		return err
	}
	values, err := result.Get(args[0])
	if err != nil || env.printIfJSON(append([]config.Value{}, values...)) {
		return err
	}
	for _, value := range values {
		if value.Key == args[0] {
			env.printer.Resultf("%s", value.Value)
		} else {
			env.printer.Resultf("%s: %s", value.Key, value.Value)
		}
	}
	return nil
}
