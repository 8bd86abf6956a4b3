package commands

import (
	"context"
	"fmt"
	"strings"

	"foundry/internal/review"

	"github.com/urfave/cli/v2"
)

func logCommand(env *Env) *cli.Command {
	return &cli.Command{
		Name: "log", ArgsUsage: "[NAME] [flags]", Usage: "List the commits made in a sandbox",
		Flags:        []cli.Flag{env.jsonFlag()},
		BashComplete: env.completeFirst(env.sandboxNames),
		Action:       env.action(0, 1, runLog),
	}
}

func runLog(ctx context.Context, env *Env, args []string) error {
	box, err := env.choose(ctx, args, false)
	if err != nil {
		return err
	}
	commits, err := review.Log(ctx, box)
	if err != nil {
		return err
	}
	if env.JSON {
		env.printJSON(commits)
		return nil
	}
	if len(commits) == 0 {
		env.sayf("%s has no commits since %.10s.", box.Name, box.Base)
	}
	var out strings.Builder
	paint := env.painter(env.out)
	for _, commit := range commits {
		by := fmt.Sprintf("(%s, %s ago)", escape(commit.Author), age(commit.Date))
		fmt.Fprintln(&out, paint(yellow, commit.ID[:10]), escape(commit.Subject), paint(faint, by))
	}
	return env.page(out.String())
}
