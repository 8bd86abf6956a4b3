package commands

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"foundry/internal/fault"
	"foundry/internal/preset"
)

// completeNewLine gives `new` and `repeat` their presets and the wizard. These work on the words of
// the command line, before the library parses it, and so cover every flag.
func completeNewLine(ctx context.Context, env *Env, command *cli.Command, typed preset.CommandLine) (preset.CommandLine, error) {
	name, named := typed.Value("preset")
	last := command.Name == "repeat" || typed.IsOn("last")
	switch {
	case typed.IsOn("help"):
		return typed, nil
	case named && last:
		return typed, usageError(command, "start from either a preset or the last command line")
	case typed.IsEmpty() && !last && env.prompter.CanAsk() && env.streams.Interactive():
		return wizard(ctx, env)
	case !named && !last:
		return typed, nil
	}
	store, err := env.presets()
	if err != nil {
		return typed, err
	}
	var stored preset.Preset
	if last {
		stored, err = store.Last()
	} else {
		stored, err = loadPreset(store, name)
	}
	if err != nil {
		return typed, err
	}
	// The file may have been edited, or written by a newer foundry.
	checked, err := split(command, stored.Flags)
	if err != nil {
		return typed, fault.New(fault.Config, "the stored command line can't be used: %w", err).
			Hint("type it afresh, with --save-as if it is a preset")
	}
	line := preset.CommandLine{Args: stored.Args, Flags: preset.Reusable(checked.Flags), Command: stored.Command}
	env.printer.Sayf("Starting from: %s", line)
	omitted := slices.DeleteFunc(stored.Omitted, func(what string) bool { return slices.Contains(typed.Flags, what) })
	if len(omitted) > 0 {
		env.printer.Sayf("That leaves out %s.", strings.Join(omitted, ", "))
	}
	return line.Overlay(typed), nil
}

// remember stores the command line, for `repeat` and for --save-as. The sandbox exists by now,
// so a failure is reported here, and doesn't keep the user from attaching.
func (opts *newOptions) remember(ctx context.Context, env *Env, store preset.Store) {
	last := env.commandLine
	if len(last.Args) == 0 {
		// A preset with no REPO fits any folder, but a repeat means this one.
		last.Args = []string{"."}
	}
	kept, err := preset.Storable(ctx, last, env.Getenv)
	if err == nil {
		err = store.SaveLast(kept)
	}
	if err != nil {
		env.printer.Warnf("`foundry repeat` won't know this command line: %v", err)
	}
	if opts.saveAs == "" {
		return
	}
	if err := savePreset(ctx, env, store, opts.saveAs); err != nil {
		env.printer.Error(fmt.Errorf("the sandbox is made, but the preset %s is not saved: %w", opts.saveAs, err))
		opts.presetFailed = true
	}
}

func savePreset(ctx context.Context, env *Env, store preset.Store, name string) error {
	kept, err := preset.Storable(ctx, env.commandLine, env.Getenv)
	if err != nil {
		return err
	}
	replaced, err := store.Save(name, kept)
	if err != nil {
		return err
	}
	verb := "Saved"
	if replaced {
		verb = "Replaced"
	}
	env.printer.Sayf("%s the preset %[2]s. `foundry new --preset %[2]s` uses it.", verb, name)
	if len(kept.Omitted) > 0 {
		env.printer.Warnf("the preset leaves out %s", strings.Join(kept.Omitted, ", "))
	}
	return nil
}
