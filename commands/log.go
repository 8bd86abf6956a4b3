package commands

import (
	"context"
	"fmt"
	"strings"

	"foundry/internal/review"
)

func logCommand(env *Env) *command {
	return &command{
		name: "log", group: groupReview, summary: "List the commits made in a sandbox", usage: "[NAME] [flags]", most: 1, json: true,
		details:  "log lists the commits since the sandbox's base, newest first. For the output of its command, see `foundry logs`.",
		examples: []string{"foundry log login", "foundry log login --json"},
		run: func(ctx context.Context, args []string) error {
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
		},
	}
}
