package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"foundry/internal/confine"
	"foundry/internal/record"
	"foundry/internal/terminal"
)

func quarantineCommand(env *Env) *cli.Command {
	list := env.action(0, 0, onHost(runQuarantineList))
	return &cli.Command{
		Name: "quarantine", ArgsUsage: "[COMMAND] [flags]", Usage: "List what run has moved away, and put it back",
		Flags: []cli.Flag{env.jsonFlag()}, Action: list,
		Subcommands: []*cli.Command{
			{
				Name: "list", Aliases: []string{"ls"}, ArgsUsage: "[flags]", Usage: "List the files in quarantine",
				Flags: []cli.Flag{env.jsonFlag()}, Action: list,
			},
			{
				Name: "restore", ArgsUsage: "ID|PATH... [flags]", Usage: "Put files back where they were",
				Flags:        []cli.Flag{env.jsonFlag()},
				BashComplete: env.completeEach(env.quarantineIDs),
				Action:       env.action(1, many, onHost(runQuarantineRestore)),
			},
		},
	}
}

func (e *Env) quarantineIDs() (ids []string, err error) {
	host, err := e.Host()
	if err != nil {
		return nil, err
	}
	items, err := confine.ListQuarantine(host.Home)
	for _, item := range items {
		ids = append(ids, item.ID)
	}
	return distinct(ids), err
}

func runQuarantineList(_ context.Context, env *Env, host *record.Host, _ []string) error {
	items, err := confine.ListQuarantine(host.Home)
	if err != nil {
		return err
	}
	t := terminal.Table{Headings: []string{"ID", "MOVED", "PATH"}}
	for _, item := range items {
		t.Add(item.ID, age(item.MovedAt)+" ago", item.Path)
	}
	printList(env, items, t, "Nothing is in quarantine.")
	if len(items) > 0 && !env.JSON {
		env.printer.Sayf("Each lies at %s/ID/PATH. Read it, and put it back with `foundry quarantine restore ID|PATH`.",
			confine.QuarantineDir(host.Home))
	}
	return nil
}

// restoredItem is an item as `quarantine restore --json` prints it.
type restoredItem struct {
	confine.Quarantined
	Error *jsonError `json:"error,omitempty"`
}

func runQuarantineRestore(ctx context.Context, env *Env, host *record.Host, names []string) (failed error) {
	chosen, err := confine.ChooseQuarantined(host.Home, names)
	if err != nil {
		return err
	}
	var items []restoredItem
	for _, item := range chosen {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		err := item.Restore(ctx, host.Home, host.Report)
		if items = append(items, restoredItem{item, errorJSON(err)}); err != nil {
			env.printer.Error(err)
			failed = &exitError{code: exitFailed}
		} else if !env.JSON {
			env.printer.Resultf("restored %s", item.Path)
		}
	}
	env.printIfJSON(items)
	return failed
}
