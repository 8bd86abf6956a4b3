package commands

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"foundry/internal/fault"
	"foundry/internal/preset"
)

// presetUse is how one `new` starts from a stored command line, and stores its own.
type presetUse struct {
	env *Env
	new *command
	// repeat makes the last command line the default.
	repeat bool
	saveAs string
	line   commandLine // as it runs, with the stored one merged in
}

// withPresets gives `new` its presets and its wizard. They work on the words of
// the command line, and so cover every flag that it has.
func withPresets(env *Env, c *command) *command {
	use := &presetUse{env: env, new: c}
	use.install()
	c.details += "\n\nAlone on a terminal, new asks a few questions. " +
		"With --preset or --last, what you type overrides what is stored, and --FLAG=false turns a stored switch off."
	c.examples = append(c.examples, "foundry new . --memory 8g --save-as big -- claude", "foundry new --preset big")
	return c
}

func repeatCommand(env *Env) *command {
	c := newCommand(env)
	use := &presetUse{env: env, new: c, repeat: true}
	use.install()
	c.name, c.summary, c.flagsOf = "repeat", "Make another sandbox like the last one", "new"
	c.details = "repeat is `foundry new --last`. It prints the command line that it runs."
	c.examples = []string{"foundry repeat", "foundry repeat --network none -- codex"}
	return c
}

func (u *presetUse) install() {
	c, run := u.new, u.new.run
	// expand has acted on --preset and --last by the time that the flags are parsed.
	c.flags = append(c.flags,
		text(new(string), "preset", "start from the command line that is saved as `PRESET`"),
		toggle(new(bool), "last", "start from the command line that made the last sandbox"),
		parsed(&u.saveAs, "save-as", "save this command line as `PRESET`", func(name string) (string, error) { return name, preset.CheckName(name) }),
	)
	c.expand = u.expand
	c.run = func(ctx context.Context, args []string) error {
		if u.line.isOn("dry-run") {
			if u.saveAs != "" {
				u.env.sayf("A dry run saves no preset.")
			}
			return run(ctx, args)
		}
		var unsaved error
		u.env.made = sync.OnceFunc(func() { unsaved = u.remember(ctx) })
		if err := run(ctx, args); err != nil {
			return err
		}
		u.env.made()
		if unsaved != nil {
			return &exitError{code: exitFailed}
		}
		return nil
	}
}

func (u *presetUse) expand(ctx context.Context, typed commandLine) (line commandLine, err error) {
	name, named := typed.value("preset")
	last := u.repeat || typed.isOn("last")
	switch {
	case named && last:
		return line, u.new.misuse("start from either a preset or the last command line")
	case named || last:
		line, err = u.recall(typed, name, last)
	case typed.isBare() && u.env.canAsk() && u.env.onTerminal():
		line, err = u.env.wizard(ctx)
	default:
		line = typed
	}
	u.line = line
	return line, err
}

func (u *presetUse) recall(typed commandLine, name string, last bool) (line commandLine, err error) {
	store, err := u.env.presets()
	if err != nil {
		return line, err
	}
	var stored preset.Preset
	if last {
		stored, err = store.Last()
	} else {
		stored, err = loadPreset(store, name)
	}
	if err != nil {
		return line, err
	}
	// The file may have been edited, or written by a newer foundry.
	checked, err := u.new.split(stored.Flags)
	if err != nil {
		return line, fault.New(fault.Config, "the stored command line can't be used: %w", err).Hint("type it afresh, with --save-as if it is a preset")
	}
	stored.Flags = slices.DeleteFunc(checked.flags, func(word string) bool { return forThisRunOnly(flagName(word)) })
	u.env.sayf("Starting from: %s", presetLine(stored))
	if omitted := slices.DeleteFunc(stored.Omitted, func(what string) bool { return slices.Contains(typed.flags, what) }); len(omitted) > 0 {
		u.env.sayf("That leaves out %s.", strings.Join(omitted, ", "))
	}
	return u.new.overlay(stored, typed), nil
}

// remember stores the command line. The sandbox exists by now, so it reports its
// own failures, and returns only that of a preset.
func (u *presetUse) remember(ctx context.Context) error {
	if err := u.saveLast(ctx); err != nil {
		u.env.reporter().Warn("`foundry repeat` won't know this command line: %v", err)
	}
	if u.saveAs == "" {
		return nil
	}
	err := u.savePreset(ctx)
	if err != nil {
		u.env.printError(fmt.Errorf("the sandbox is made, but the preset %s is not saved: %w", u.saveAs, err))
	}
	return err
}

func (u *presetUse) saveLast(ctx context.Context) error {
	store, err := u.env.presets()
	if err != nil {
		return err
	}
	line := u.line
	if len(line.args) == 0 {
		// A preset with no REPO fits any folder, but a repeat means this one.
		line.args = []string{"."}
	}
	kept, err := u.new.storable(ctx, line, u.env.Getenv)
	if err != nil {
		return err
	}
	return store.SaveLast(kept)
}

func (u *presetUse) savePreset(ctx context.Context) error {
	store, err := u.env.presets()
	if err != nil {
		return err
	}
	kept, err := u.new.storable(ctx, u.line, u.env.Getenv)
	if err != nil {
		return err
	}
	replaced, err := store.Save(u.saveAs, kept)
	if err != nil {
		return err
	}
	verb := "Saved"
	if replaced {
		verb = "Replaced"
	}
	u.env.sayf("%s the preset %[2]s. `foundry new --preset %[2]s` uses it.", verb, u.saveAs)
	if len(kept.Omitted) > 0 {
		u.env.reporter().Warn("the preset leaves out %s", strings.Join(kept.Omitted, ", "))
	}
	return nil
}
