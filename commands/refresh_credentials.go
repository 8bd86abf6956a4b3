package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"foundry/internal/access"
	"foundry/internal/record"
)

func refreshCredentialsCommand(env *Env) *command {
	var all bool
	c := &command{
		name: "refresh-credentials", group: groupNetwork, summary: "Read credentials again, with no restart",
		usage: "[NAME...] [flags]", most: many, json: true,
		details: "Each credential is read from the source that the sandbox was made with; a variable is read from this command's environment. " +
			"The placeholders inside stay the same. " +
			"If one is missing, the sandbox keeps all the values that it has.\n\n" +
			"The sandbox also takes over the proxy, CA files and ssh agent that this command's environment sets. " +
			"If that changes one, its open connections are closed.",
		examples: []string{"ANTHROPIC_API_KEY=$(pass anthropic) foundry refresh-credentials login", "foundry refresh-credentials --all"},
		flags:    []cli.Flag{toggle(&all, "all,a", "refresh every sandbox that isn't stopped")},
	}
	c.run = func(ctx context.Context, names []string) error {
		if all && len(names) > 0 {
			return c.misuse("give names or --all, not both")
		}
		if all {
			boxes, err := env.namedOrAll(ctx, nil)
			if err != nil {
				return err
			}
			for _, box := range boxes {
				if !box.Stopped {
					names = append(names, box.Name)
				}
			}
		} else if len(names) == 0 {
			box, err := env.choose(ctx, nil, false)
			if err != nil {
				return err
			}
			names = []string{box.Name}
		}
		return env.eachSandbox(ctx, names, "refreshed", func(box *record.Sandbox) error { return access.RefreshCredentials(ctx, box) })
	}
	return c
}
