package commands

import (
	"context"
	"errors"
	"strings"

	"github.com/urfave/cli/v2"

	"foundry/internal/fault"
	"foundry/internal/preset"
	"foundry/internal/record"
	"foundry/internal/terminal"
)

func presetCommand(env *Env) *cli.Command {
	return &cli.Command{
		Name: "preset", ArgsUsage: "[COMMAND] [flags]", Usage: "List, show and delete saved command lines",
		Flags:  []cli.Flag{env.jsonFlag()},
		Action: env.action(0, 0, onHost(runPresetList)),
		Subcommands: []*cli.Command{
			{
				Name: "list", Aliases: []string{"ls"}, ArgsUsage: "[flags]", Usage: "List the presets",
				Flags: []cli.Flag{env.jsonFlag()}, Action: env.action(0, 0, onHost(runPresetList)),
			},
			{
				Name: "show", ArgsUsage: "PRESET", Usage: "Print a preset as a command",
				Flags:        []cli.Flag{env.jsonFlag()},
				BashComplete: env.completeFirst(env.presetNames), Action: env.action(1, 1, onHost(runPresetShow)),
			},
			{
				Name: "delete", Aliases: []string{"rm"}, ArgsUsage: "PRESET...", Usage: "Delete presets",
				BashComplete: env.completeEach(env.presetNames), Action: env.action(1, many, onHost(runPresetDelete)),
			},
		},
	}
}

func (e *Env) presetNames() ([]string, error) {
	host, err := e.Host()
	if err != nil {
		return nil, err
	}
	return preset.Store{Home: host.Home}.Names()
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

func runPresetList(_ context.Context, env *Env, host *record.Host, _ []string) error {
	store := preset.Store{Home: host.Home}
	names, err := store.Names()
	if err != nil {
		return err
	}
	var items []presetItem
	t := terminal.Table{Headings: []string{"NAME", "COMMAND"}, Shorten: []int{1}}
	for _, name := range names {
		stored, err := store.Load(name)
		items = append(items, presetItem{name, stored, errorJSON(err)})
		if err != nil {
			t.Add(name, "(unreadable: `foundry preset show "+name+"` says why)")
		} else {
			t.Add(name, stored.String())
		}
	}
	printList(env, items, t, "There are no presets. `foundry new --save-as NAME` saves one.")
	return nil
}

func runPresetShow(_ context.Context, env *Env, host *record.Host, args []string) error {
	stored, err := loadPreset(preset.Store{Home: host.Home}, args[0])
	if err != nil || env.printIfJSON(presetItem{Name: args[0], Preset: stored}) {
		return err
	}
	env.printer.Resultf("%s", stored.String())
	if len(stored.Omitted) > 0 {
		env.printer.Sayf("It leaves out %s.", strings.Join(stored.Omitted, ", "))
	}
	return nil
}

func runPresetDelete(_ context.Context, env *Env, host *record.Host, names []string) (failed error) {
	store := preset.Store{Home: host.Home}
	for _, name := range distinct(names) {
		if err := store.Delete(name); err != nil {
			env.printer.Error(err)
			failed = &exitError{code: exitFailed}
		} else {
			env.printer.Printf("deleted %s\n", name)
		}
	}
	return failed
}
