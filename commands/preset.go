package commands

import (
	"context"
	"errors"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/preset"
)

func presetCommand(env *Env) *command {
	list := func(context.Context, []string) error { return listPresets(env) }
	return &command{
		name: "preset", group: groupSetup, summary: "List, show and delete saved command lines", usage: "[COMMAND] [flags]", json: true,
		details: "`foundry new --save-as PRESET` saves a command line, and `foundry new --preset PRESET` uses it. " +
			"A preset keeps no --name, --trust, --allow-dangerous-mount or --no-isolate-credentials, and no value that seems to be a secret.",
		examples: []string{"foundry preset list", "foundry preset show big", "foundry preset delete big"},
		run:      list,
		children: []*command{
			{name: "list", aliases: []string{"ls"}, summary: "List the presets", usage: "[flags]", json: true, examples: []string{"foundry preset list --json"}, run: list},
			{
				name: "show", summary: "Print a preset as a command", usage: "PRESET", least: 1, most: 1, json: true,
				examples: []string{"foundry preset show big"},
				run:      func(_ context.Context, args []string) error { return showPreset(env, args[0]) },
			},
			{
				name: "delete", aliases: []string{"rm"}, summary: "Delete presets", usage: "PRESET...", least: 1, most: many,
				examples: []string{"foundry preset delete big"},
				run:      func(_ context.Context, names []string) error { return deletePresets(env, distinct(names)) },
			},
		},
	}
}

func (e *Env) presets() (preset.Store, error) {
	host, err := e.Manager()
	if err != nil {
		return preset.Store{}, err
	}
	return preset.Store{Home: host.Home}, nil
}

func loadPreset(store preset.Store, name string) (preset.Preset, error) {
	stored, err := store.Load(name)
	if fault.CodeOf(err) != fault.NotFound {
		return stored, err
	}
	names, unlisted := store.Names()
	if near := closest(name, names); near != "" {
		return stored, fault.New(fault.NotFound, "%w", err).Hint("did you mean %s?", near)
	}
	return stored, errors.Join(err, unlisted)
}

// presetItem is a preset as --json prints it.
type presetItem struct {
	Name string `json:"name"`
	preset.Preset
	Error *jsonError `json:"error,omitempty"`
}

func listPresets(env *Env) error {
	store, err := env.presets()
	if err != nil {
		return err
	}
	names, err := store.Names()
	if err != nil {
		return err
	}
	items := []presetItem{}
	t := table{headings: []string{"NAME", "COMMAND"}, elastic: []int{1}}
	for _, name := range names {
		stored, err := store.Load(name)
		items = append(items, presetItem{name, stored, errorJSON(err)})
		if err != nil {
			t.add(name, "(unreadable: `foundry preset show "+name+"` says why)")
		} else {
			t.add(name, presetLine(stored))
		}
	}
	switch {
	case env.JSON:
		env.printJSON(items)
	case len(items) == 0:
		env.sayf("There are no presets. `foundry new --save-as NAME` saves one.")
	default:
		env.printTable(t)
	}
	return nil
}

func showPreset(env *Env, name string) error {
	store, err := env.presets()
	if err != nil {
		return err
	}
	stored, err := loadPreset(store, name)
	if err != nil {
		return err
	}
	if env.JSON {
		env.printJSON(presetItem{Name: name, Preset: stored})
		return nil
	}
	env.printf("%s\n", escape(presetLine(stored)))
	if len(stored.Omitted) > 0 {
		env.sayf("It leaves out %s.", strings.Join(stored.Omitted, ", "))
	}
	return nil
}

func deletePresets(env *Env, names []string) (failed error) {
	store, err := env.presets()
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := store.Delete(name); err != nil {
			env.printError(err)
			failed = &exitError{code: exitFailed}
		} else {
			env.printf("deleted %s\n", name)
		}
	}
	return failed
}
