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

// applyPreset gives `new` and `repeat` their presets and the wizard. These work on the words of
// the command line, before the library parses it, and so cover every flag.
func applyPreset(ctx context.Context, env *Env, command *cli.Command, typed preset.Line) (preset.Line, error) {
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
	host, err := env.Host()
	var stored preset.Preset
	if err == nil && last {
		stored, err = preset.Store{Home: host.Home}.Last()
	} else if err == nil {
		stored, err = loadPreset(preset.Store{Home: host.Home}, name)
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
	stored.Flags = preset.Reusable(checked.Flags)
	env.printer.Sayf("Starting from: %s", stored.Line)
	omitted := slices.DeleteFunc(stored.Omitted, func(what string) bool { return slices.Contains(typed.Flags, what) })
	if len(omitted) > 0 {
		env.printer.Sayf("That leaves out %s.", strings.Join(omitted, ", "))
	}
	return stored.Overlay(typed), nil
}

// remember stores the command line for `repeat`, and as the preset saveAs if that isn't empty. The
// sandbox exists by now, so remember prints its own failures, and what it returns only sets the exit code.
func remember(ctx context.Context, env *Env, store preset.Store, saveAs string) error {
	if err := store.SaveLast(ctx, env.commandLine, env.Getenv); err != nil {
		env.printer.Warnf("`foundry repeat` won't know this command line: %v", err)
	}
	if saveAs == "" {
		return nil
	}
	kept, err := preset.From(ctx, env.commandLine, env.Getenv)
	replaced := false
	if err == nil {
		replaced, err = store.Save(saveAs, kept)
	}
	if err != nil {
		env.printer.Error(fmt.Errorf("the sandbox is made, but the preset %s is not saved: %w", saveAs, err))
		return &exitError{code: exitFailed}
	}
	verb := "Saved"
	if replaced {
		verb = "Replaced"
	}
	env.printer.Sayf("%s the preset %[2]s. `foundry new --preset %[2]s` uses it.", verb, saveAs)
	if len(kept.Omitted) > 0 {
		env.printer.Warnf("the preset leaves out %s", strings.Join(kept.Omitted, ", "))
	}
	return nil
}
