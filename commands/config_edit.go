package commands

import (
	"context"
	"path/filepath"
	"strings"

	"foundry/credentials"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/state"
	"foundry/worktree"
)

type configEditOptions struct{ project bool }

func (opts *configEditOptions) set(ctx context.Context, env *Env, host *record.Host, args []string) error {
	return opts.save(ctx, env, host, args, config.Editor.Set)
}

func (opts *configEditOptions) add(ctx context.Context, env *Env, host *record.Host, args []string) error {
	return opts.save(ctx, env, host, args, config.Editor.Add)
}

func (opts *configEditOptions) save(
	ctx context.Context, env *Env, host *record.Host, args []string,
	edit func(config.Editor, context.Context, string, string) error,
) error {
	key, value := args[0], args[1]
	if opts.project && credentials.Known(nil, env.Getenv).InText(value) {
		return fault.New(fault.Refused, "the value for %s is a secret, and %s is meant to be committed",
			key, config.ProjectFile).Hint("list it under `credentials`, which keeps it out of the sandbox too")
	}
	editor, err := opts.editor(ctx, env, host)
	if err != nil {
		return err
	}
	if err := edit(editor, ctx, key, value); err != nil {
		return err
	}
	opts.saySaved(env, "Saved in "+editor.Path)
	return nil
}

func (opts *configEditOptions) unset(ctx context.Context, env *Env, host *record.Host, args []string) error {
	editor, err := opts.editor(ctx, env, host)
	if err != nil {
		return err
	}
	var found bool
	if len(args) == 1 {
		found, err = editor.Unset(ctx, args[0])
	} else {
		found, err = editor.Remove(ctx, args[0], args[1])
	}
	switch {
	case err != nil:
	case found:
		opts.saySaved(env, "Removed from "+editor.Path)
	default:
		env.printer.Sayf("%s has no %s. `foundry config` shows where each value is set.",
			editor.Path, strings.Join(args, " "))
	}
	return err
}

func (opts *configEditOptions) saySaved(env *Env, what string) {
	if opts.project {
		what += ". Sandboxes get the change once it is committed"
	}
	env.printer.Sayf("%s.", what)
}

// editor edits the user's file, or with --project the nearest project file, which is else made at the top.
func (opts *configEditOptions) editor(ctx context.Context, env *Env, host *record.Host) (config.Editor, error) {
	if !opts.project {
		path, err := state.ConfigFile(env.Getenv)
		return config.Editor{Home: host.Home, Path: path}, err
	}
	source, err := checkoutHere(ctx, host)
	if err != nil {
		return config.Editor{}, err
	}
	folder := filepath.Clean(source.Subfolder)
	for folder != "." && !safefs.Exists(filepath.Join(source.Location, folder, config.ProjectFile)) {
		folder = filepath.Dir(folder)
	}
	path := filepath.Join(source.Location, folder, config.ProjectFile)
	return config.Editor{Home: host.Home, Path: path, Project: true}, nil
}

// checkoutHere returns the user's checkout that the current folder lies in.
func checkoutHere(ctx context.Context, host *record.Host) (worktree.Source, error) {
	source, err := plan.ParseSource(ctx, host, ".")
	if fault.CodeOf(err) == fault.NotFound || err == nil && !source.Local {
		return source, fault.New(fault.NotFound, "the current folder is not in a checkout of a git repository").
			Hint("go to your project's folder, or run `git init` first")
	}
	return source, err
}
