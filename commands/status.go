package commands

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"foundry/internal/record"
	"foundry/internal/status"
	"foundry/internal/terminal"
	"foundry/worktree"
)

func statusCommand(env *Env) *cli.Command {
	return &cli.Command{
		Name: "status", ArgsUsage: "[NAME] [flags]", Usage: "Show one sandbox in detail",
		Flags:        []cli.Flag{env.jsonFlag()},
		BashComplete: env.completeFirst(env.sandboxNames),
		Action:       env.action(0, 1, runStatus),
	}
}

func runStatus(ctx context.Context, env *Env, args []string) error {
	box, err := env.choose(ctx, args, false)
	if err != nil {
		return err
	}
	details, err := status.ReadDetails(ctx, box)
	if err != nil {
		return err
	}
	if env.JSON {
		env.printer.JSON(details)
		return nil
	}
	fields := infoFields(details.Info)
	fields = append(fields, gatewayFields(details)...)
	if details.Sync != nil {
		fields = append(fields, terminal.Field{"sync", describeSync(*details.Sync, details.Branch)})
	}
	for _, dir := range details.NestedRepositories {
		fields = append(fields, terminal.Field{"warning", dir + " is a nested repository: git run there on the host obeys settings that the sandbox can write"})
	}
	for _, problem := range details.Problems {
		fields = append(fields, terminal.Field{"problem", problem.Message}, terminal.Field{"hint", problem.Hint})
	}
	env.printer.Fields(fields)
	return nil
}

func infoFields(info record.Info) []terminal.Field {
	var labels []string
	for _, key := range slices.Sorted(maps.Keys(info.Labels)) {
		labels = append(labels, strings.TrimSuffix(key+"="+info.Labels[key], "="))
	}
	gateway, created := "", ""
	if info.GatewayPID != 0 {
		gateway = fmt.Sprintf("pid %d", info.GatewayPID)
	}
	if !info.CreatedAt.IsZero() && info.Status != record.Planned {
		created = fmt.Sprintf("%s (%s ago)", info.CreatedAt.Local().Format(time.DateTime), age(info.CreatedAt))
	}
	return []terminal.Field{
		{"name", info.Name}, {"id", info.ID}, {"status", string(info.Status)},
		{"repo", info.Repo}, {"branch", info.Branch}, {"base", info.Base}, {"work", describeWork(info.Work)}, {"worktree", info.Worktree},
		{"image", info.Image}, {"container", info.Container}, {"compose file", info.ComposeFile},
		{"network", string(info.NetworkMode)}, {"subnet", info.Subnet}, {"gateway", gateway},
		{"credentials", strings.Join(info.Credentials, ", ")}, {"labels", strings.Join(labels, ", ")}, {"created", created},
	}
}

func describeSync(standing worktree.SyncStatus, madeFor string) string {
	if standing.State != worktree.InSync {
		return strings.TrimSuffix(string(standing.State)+": "+standing.Reason, ": ")
	}
	text := fmt.Sprintf("both sides are at %.10s", standing.Host)
	if standing.Branch == "" {
		return text + ", with HEAD detached inside"
	} else if standing.Branch != madeFor {
		return text + ", on the branch " + standing.Branch + " inside"
	}
	return text
}
