package commands

import (
	"context"
	"errors"
	"slices"

	"foundry/internal/config"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/terminal"
)

// findTrust also takes a repository as `trust --list` names it, since its checkout may be gone.
func findTrust(ctx context.Context, host *record.Host, spelling string) (config.Trust, error) {
	all, unread := config.ListTrusted(host.Home)
	at := slices.IndexFunc(all, func(t config.Trusted) bool { return t.Location == spelling })
	source, err := plan.ParseSource(ctx, host, spelling)
	switch {
	case err == nil:
		return plan.TrustOf(host, source), nil
	case at >= 0:
		return config.Trust{Home: host.Home, Repo: all[at].Key, Location: spelling}, nil
	}
	return config.Trust{}, errors.Join(err, unread)
}

func revokeTrust(ctx context.Context, env *Env, host *record.Host, spelling string) error {
	trust, err := findTrust(ctx, host, spelling)
	if err != nil {
		return err
	}
	if _, err := trust.Revoke(ctx); err != nil {
		return err
	}
	env.printer.Sayf("%s is trusted no more.", trust.Location)
	env.printIfJSON(trustResult{Repo: trust.Location, Items: config.Request{}})
	return nil
}

func listTrusted(ctx context.Context, env *Env, host *record.Host, args []string) error {
	all, err := config.ListTrusted(host.Home)
	if err != nil {
		host.Report.Warn("%v", err)
	}
	if len(args) > 0 {
		trust, err := findTrust(ctx, host, args[0])
		if err != nil {
			return err
		}
		all = slices.DeleteFunc(all, func(t config.Trusted) bool { return t.Key != trust.Repo })
	}
	table := terminal.Table{Headings: []string{"REPO", "KEY", "VALUE", "SET IN", "GRANTED"}}
	for _, repo := range all {
		if len(repo.Grants) == 0 {
			table.Add(repo.Location, "", "not recorded; `foundry trust` in its checkout shows it", "", "")
		}
		for _, grant := range repo.Grants {
			table.Add(repo.Location, grant.Key, grant.Value.Value, grant.Source, age(grant.At))
		}
	}
	printList(env, all, table, "You have granted nothing.")
	return nil
}
