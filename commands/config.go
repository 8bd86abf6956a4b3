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
	var edit configEditOptions
	editing := func(
		name, args, usage string, least int, run func(context.Context, *Env, *record.Host, []string) error,
	) *cli.Command {
		return &cli.Command{
			Name: name, ArgsUsage: args, Usage: usage, BashComplete: keys, Action: env.action(least, 2, onHost(run)),
			Flags: []cli.Flag{toggle(&edit.project, "project", "edit the project's .foundry.yaml, not your own file")},
		}
	}
	return &cli.Command{
		Name: "config", ArgsUsage: "[COMMAND] [flags]", Usage: "Show and change settings",
		Flags:  []cli.Flag{env.jsonFlag()},
		Action: env.action(0, 0, onHost(runConfig)),
		Subcommands: []*cli.Command{
			{
				Name: "get", ArgsUsage: "KEY", Usage: "Print one setting",
				Flags: []cli.Flag{env.jsonFlag()}, BashComplete: keys, Action: env.action(1, 1, onHost(runConfigGet)),
			},
			editing("set", "KEY VALUE", "Set a value in a config file", 2, edit.set),
			editing("add", "KEY ITEM", "Add to a list in a config file", 2, edit.add),
			editing("unset", "KEY [ITEM]", "Remove a key, or one item of a list", 1, edit.unset),
			{Name: "path", Usage: "Print where your own config file is", Action: env.action(0, 0, runConfigPath)},
			{Name: "schema", Usage: "Print a config file's JSON Schema", Action: env.action(0, 0, runConfigSchema)},
		},
	}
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
	for _, item := range result.Withheld {
		waits := item.Place() + " (" + string(item.Status) + "; waits for `foundry trust`)"
		t.Add(item.Key, item.Value.Value, string(item.Layer), waits)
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
