package commands

import (
	"context"

	"foundry/internal/config"
	"foundry/internal/plan"
	"foundry/state"
)

func configCommand(env *Env) *command {
	return &command{
		name: "config", group: groupSetup, summary: "Show and change settings", usage: "[COMMAND] [flags]", json: true,
		details: "config shows each setting in force, and the layer that set it. In a repository, that includes its own files. " +
			"Later layers win: built-in, user, project (.foundry.yaml), local (.foundry.local.yaml), FOUNDRY_ variables, flags.",
		examples: []string{"foundry config", "foundry config set resources.memory 16g", "foundry config add network.allow api.example.com"},
		run:      func(ctx context.Context, _ []string) error { return showConfig(ctx, env) },
		children: []*command{
			{
				name: "get", summary: "Print one setting", usage: "KEY", least: 1, most: 1, json: true,
				examples: []string{"foundry config get network.mode"},
				run:      func(ctx context.Context, args []string) error { return getConfig(ctx, env, args[0]) },
			},
			{
				name: "set", summary: "Set a value in your own config file", usage: "KEY VALUE", least: 2, most: 2,
				examples: []string{"foundry config set image my/image:tag", "foundry config set env.EDITOR vim"},
				run: func(ctx context.Context, args []string) error {
					return env.editConfig(func(editor config.Editor) error { return editor.Set(ctx, args[0], args[1]) })
				},
			},
			{
				name: "add", summary: "Add to a list in your own config file", usage: "KEY ITEM", least: 2, most: 2,
				examples: []string{"foundry config add network.deny uploads.example.org"},
				run: func(ctx context.Context, args []string) error {
					return env.editConfig(func(editor config.Editor) error { return editor.Add(ctx, args[0], args[1]) })
				},
			},
			{
				name: "path", summary: "Print where your own config file is", examples: []string{`$EDITOR "$(foundry config path)"`},
				run: func(context.Context, []string) error {
					path, err := state.ConfigFile(env.Getenv)
					if err == nil {
						env.printf("%s\n", path)
					}
					return err
				},
			},
			{
				name: "schema", summary: "Print the JSON Schema of a config file", examples: []string{"foundry config schema > foundry.schema.json"},
				run: func(context.Context, []string) error {
					schema, err := config.Schema()
					env.printf("%s", schema)
					return err
				},
			},
		},
	}
}

func (e *Env) editConfig(edit func(config.Editor) error) error {
	host, err := e.Manager()
	if err != nil {
		return err
	}
	path, err := state.ConfigFile(e.Getenv)
	if err != nil {
		return err
	}
	if err := edit(config.Editor{Home: host.Home, Path: path}); err != nil {
		return err
	}
	e.sayf("Saved in %s.", path)
	return nil
}

func showConfig(ctx context.Context, env *Env) error {
	host, err := env.Manager()
	if err != nil {
		return err
	}
	result, err := plan.ConfigHere(ctx, host)
	if err != nil {
		return err
	}
	path, err := state.ConfigFile(env.Getenv)
	if err != nil {
		return err
	}
	if env.JSON {
		env.printJSON(struct {
			Home string `json:"home"`
			File string `json:"file"`
			config.Result
		}{string(host.Home), path, result})
		return nil
	}
	t := table{headings: []string{"KEY", "VALUE", "LAYER", "SET IN"}}
	for _, value := range result.Values {
		t.add(value.Key, value.Value, string(value.Layer), value.Place())
	}
	for _, value := range result.Withheld {
		t.add(value.Key, value.Value, string(value.Layer), value.Place()+" (waits for `foundry trust`)")
	}
	env.printTable(t)
	env.sayf("Your config file is %s, and the foundry home is %s.", path, host.Home)
	return nil
}

func getConfig(ctx context.Context, env *Env, key string) error {
	host, err := env.Manager()
	if err != nil {
		return err
	}
	result, err := plan.ConfigHere(ctx, host)
	if err != nil {
		return err
	}
	values, err := result.Get(key)
	if err != nil {
		return err
	}
	if env.JSON {
		env.printJSON(append([]config.Value{}, values...))
		return nil
	}
	for _, value := range values {
		if value.Key == key {
			env.printf("%s\n", escape(value.Value))
		} else {
			env.printf("%s: %s\n", escape(value.Key), escape(value.Value))
		}
	}
	return nil
}
