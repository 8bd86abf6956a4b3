package commands

import (
	"context"
	"embed"
)

//go:embed completions/*
var completionScripts embed.FS

func completionCommand(env *Env) *command {
	c := &command{
		name: "completion", group: groupSetup, summary: "Print the completion script for a shell", usage: "bash|zsh|fish", least: 1, most: 1,
		details: "The script completes commands, flags, and the names of sandboxes and presets. It asks foundry each time, so it never goes out of date.",
		examples: []string{
			`eval "$(foundry completion bash)"  # in ~/.bashrc`,
			`eval "$(foundry completion zsh)"   # in ~/.zshrc, after compinit`,
			"foundry completion fish > ~/.config/fish/completions/foundry.fish",
		},
	}
	c.run = func(_ context.Context, args []string) error {
		name, known := map[string]string{"bash": "foundry.bash", "zsh": "_foundry", "fish": "foundry.fish"}[args[0]]
		if !known {
			return c.misuse("there is no completion for the shell %q", args[0])
		}
		script, err := completionScripts.ReadFile("completions/" + name)
		env.printf("%s", script)
		return err
	}
	return c
}
