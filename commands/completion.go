package commands

import (
	"context"
	"embed"

	"github.com/urfave/cli/v2"
)

//go:embed completions/*
var completionScripts embed.FS

func completionCommand(env *Env) *cli.Command {
	return &cli.Command{
		Name: "completion", ArgsUsage: "bash|zsh|fish", Usage: "Print the completion script for a shell",
		BashComplete: env.completeFirst(oneOf("bash", "zsh", "fish")),
		Action:       env.action(1, 1, runCompletion),
	}
}

func runCompletion(_ context.Context, env *Env, args []string) error {
	name, known := map[string]string{"bash": "foundry.bash", "zsh": "_foundry", "fish": "foundry.fish"}[args[0]]
	if !known {
		return misusef("there is no completion for the shell %q", args[0])
	}
	script, err := completionScripts.ReadFile("completions/" + name)
	env.printer.Printf("%s", script)
	return err
}
