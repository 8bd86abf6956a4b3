package commands

import (
	"context"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"foundry/internal/record"
	"foundry/internal/review"
	"foundry/internal/terminal"
)

func logCommand(env *Env) *cli.Command {
	return &cli.Command{
		Name: "log", ArgsUsage: "[NAME] [flags]", Usage: "List the commits made in a sandbox",
		Flags:  []cli.Flag{env.jsonFlag()},
		Action: env.action(0, 1, onSandbox(runLog)),
	}
}

func runLog(ctx context.Context, env *Env, box *record.Sandbox) error {
	commits, err := review.Log(ctx, box)
	if err != nil || env.printIfJSON(commits) {
		return err
	}
	if len(commits) == 0 {
		env.printer.Sayf("%s has no commits since %.10s.", box.Name, box.Base)
	}
	var out strings.Builder
	paint := env.printer.Paint
	for _, commit := range commits {
		by := fmt.Sprintf("(%s, %s ago)", terminal.Escape(commit.Author), age(commit.Date))
		id := paint(terminal.Yellow, commit.ID[:10])
		fmt.Fprintln(&out, id, terminal.Escape(commit.Subject), paint(terminal.Faint, by))
	}
	return page(env, out.String())
}
