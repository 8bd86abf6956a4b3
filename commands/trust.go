package commands

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"foundry/internal/config"
	"foundry/internal/confine"
	"foundry/internal/fault"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/terminal"
	"foundry/worktree"
)

type trustOptions struct {
	from              string
	yes, revoke, list bool
}

// trustResult is `trust --json`. Each item has the status that it had before.
type trustResult struct {
	Repo     string         `json:"repo"`
	Trusted  bool           `json:"trusted"`
	Items    config.Request `json:"items"`
	Commands []config.Value `json:"commands,omitempty"`
}

func trustCommand(env *Env) *cli.Command {
	var opts trustOptions
	return &cli.Command{
		Name: "trust", ArgsUsage: "[REPO] [flags]", Usage: "Grant what a repository's own settings ask for",
		Flags: []cli.Flag{
			textFlag(&opts.from, "from", "read the settings at `FROM`, instead of HEAD"),
			toggle(&opts.yes, "yes,y", "don't ask"),
			toggle(&opts.revoke, "revoke", "withdraw every grant to the repository"),
			toggle(&opts.list, "list", "list what you have granted, to REPO or to all repositories"),
			env.jsonFlag(),
		},
		BashComplete: env.completeFirst(files),
		Action:       env.action(0, 1, onHost(opts.run)),
	}
}

func (opts *trustOptions) run(ctx context.Context, env *Env, host *record.Host, args []string) error {
	switch {
	case opts.list && (opts.revoke || opts.yes || opts.from != ""):
		return misusef("--list takes no --revoke, --yes or --from")
	case opts.list:
		return listTrusted(ctx, env, host, args)
	case opts.revoke:
		return revokeTrust(ctx, env, host, append(args, ".")[0])
	}
	source, err := plan.ParseSource(ctx, host, append(args, ".")[0])
	if err != nil {
		return err
	}
	return opts.grant(ctx, env, host, source)
}

func (opts *trustOptions) grant(ctx context.Context, env *Env, host *record.Host, source worktree.Source) error {
	said := ""
	asked, err := plan.GrantTrust(ctx, host, source, opts.from, func(question plan.TrustQuestion) error {
		env.printer.Sayf("%s asks for:", source.Location)
		if len(question.Items.Waiting()) > 0 {
			said = "Granted to new sandboxes of %s."
		} else if said == "" {
			said = "%s has all of that already."
		}
		return confirmGrant(ctx, env, question, opts.yes)
	})
	result := trustResult{source.Location, true, append(config.Request{}, asked.Items...), asked.Commands}
	// `foundry run` reads the settings as they are on disk, so after an edit it needs a grant of its own.
	// It also works where HEAD has no commit yet, or a mistake that the edit has mended.
	unusable := slices.Contains([]fault.Code{fault.NotFound, fault.Config}, fault.CodeOf(err))
	if source.Local && opts.from == "" && (err == nil || unusable) {
		ofCommit := err
		granted, onDisk := confine.GrantUncommitted(ctx, plan.TrustOf(host, source), source,
			func(request config.Request) error {
				env.printer.Sayf("With its uncommitted changes, which only `foundry run` reads, %s asks for:",
					source.Location)
				return confirmGrant(ctx, env, plan.TrustQuestion{Items: request}, opts.yes)
			})
		for _, item := range granted {
			said = "Granted to `foundry run` in %s."
			if !slices.ContainsFunc(result.Items, func(listed config.Item) bool { return listed.Value == item.Value }) {
				result.Items = append(result.Items, item)
			}
		}
		if ofCommit == nil || len(granted) > 0 || onDisk != nil {
			err = onDisk
		}
		if ofCommit != nil && err == nil {
			host.Report.Warn("sandboxes get none of that: %v", ofCommit)
		}
	}
	if err != nil {
		return err
	}
	env.printer.Sayf(cmp.Or(said, "%s asks for nothing that needs trust."), source.Location)
	env.printIfJSON(result)
	return nil
}

func confirmGrant(ctx context.Context, env *Env, question plan.TrustQuestion, yes bool) error {
	for _, item := range question.Items {
		env.printer.Sayf("  %-9s  %s", item.Status, describeValue(item.Value))
		for _, command := range item.Runs {
			for line := range strings.SplitSeq("runs outside the sandbox: "+command, "\n") {
				env.printer.Sayf("  %-9s    %s", "", terminal.Escape(line))
			}
		}
	}
	if len(question.Commands) > 0 {
		env.printer.Sayf("These commands run in its sandboxes, with the access that you grant:")
	}
	for _, command := range question.Commands {
		env.printer.Sayf("  %s", describeValue(command))
	}
	count := len(question.Items.Waiting())
	return env.prompter.Confirm(ctx, yes || count == 0, "grant "+plural(count, "setting"))
}

func describeValue(value config.Value) string {
	return terminal.Escape(value.Key + ": " + value.Value + " (" + value.Place() + ")")
}
