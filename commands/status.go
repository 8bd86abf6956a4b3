package commands

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/urfave/cli/v2"

	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/status"
	"foundry/internal/terminal"
	"foundry/network"
	"foundry/worktree"
)

func statusCommand(env *Env) *cli.Command {
	return &cli.Command{
		Name: "status", ArgsUsage: "[NAME] [flags]", Usage: "Show one sandbox in detail",
		BashComplete: env.completeFirst(env.sandboxNames),
		Flags:        []cli.Flag{env.jsonFlag()},
		Action:       env.action(0, 1, runStatus),
	}
}

type statusReport struct {
	status.Details
	// Disk takes a while to measure, so a `status NAME` leaves it out.
	Disk *sandbox.DiskUse `json:"disk,omitempty"`
}

func runStatus(ctx context.Context, env *Env, args []string) error {
	box, err := env.choose(ctx, args, false)
	if code := fault.CodeOf(err); len(args) == 0 && (code == fault.NotFound || code == fault.Usage) {
		return cmp.Or(noteDisk(ctx, env), err)
	} else if err != nil {
		return err
	}
	details, err := status.ReadDetails(ctx, box)
	report := statusReport{Details: details}
	if err == nil && len(args) == 0 {
		report.Disk = measureDisk(ctx, box.Host, box)
	}
	if err != nil || env.printIfJSON(report) {
		return err
	}
	fields := append(infoFields(details.Info), gatewayFields(details)...)
	for _, service := range details.Services {
		fields.Add("service", describeService(service))
	}
	if details.Sync != nil {
		fields.Add("sync", describeSync(*details.Sync, details.Branch))
	}
	if details.PullRequest != nil {
		fields.Add("pull request", details.PullRequest.URL)
	}
	fields.Add("disk", describeDisk(report.Disk))
	for _, dir := range details.NestedRepositories {
		fields.Add("warning",
			dir+" is a nested repository: git run there on the host obeys settings that the sandbox can write")
	}
	for _, problem := range details.Problems {
		fields.Add("problem", problem.Message)
		fields.Add("hint", problem.Hint)
	}
	env.printer.Fields(fields)
	return nil
}

func infoFields(info record.Info) terminal.Fields {
	var labels []string
	for _, key := range slices.Sorted(maps.Keys(info.Labels)) {
		labels = append(labels, strings.TrimSuffix(key+"="+info.Labels[key], "="))
	}
	var pins []string
	for _, name := range slices.Sorted(maps.Keys(info.AgentVersions)) {
		pins = append(pins, name+" "+info.AgentVersions[name])
	}
	gateway, created := "", ""
	if remote := info.RemoteGateway; remote != nil && remote.Secret != "" {
		gateway = fmt.Sprintf("remote, in the pod %s, with the Secret %s", remote.Pod, remote.Secret)
	} else if remote != nil {
		gateway = fmt.Sprintf("remote, in the pod %s, with the credentials in its memory", remote.Pod)
	} else if info.GatewayPID != 0 {
		gateway = fmt.Sprintf("pid %d", info.GatewayPID)
	}
	if !info.CreatedAt.IsZero() && info.Status != record.Planned {
		created = fmt.Sprintf("%s (%s ago)", info.CreatedAt.Local().Format(time.DateTime), age(info.CreatedAt))
	}
	return terminal.Fields{
		{"name", info.Name}, {"id", info.ID}, {"status", string(info.Status)},
		{"agent", describeAgent(info.Agent)}, {"message", oneLine(info.Agent.Message)}, {"repo", info.Repo},
		{"branch", info.Branch}, {"base", info.Base}, {"work", describeWork(info.Work)}, {"worktree", info.Worktree},
		{"files", string(info.Files)}, {"engine", info.Engine},
		{"image", info.Image}, {"root", string(info.Root)}, {"tools", describeTools(info.Tools)},
		{"container", info.Container}, {"runtime", info.Runtime}, {"compose file", info.ComposeFile},
		{"network", string(info.NetworkMode)}, {"subnet", info.Subnet}, {"gateway", gateway},
		{"credentials", strings.Join(info.Credentials, ", ")}, {"labels", strings.Join(labels, ", ")},
		{"pinned agents", strings.Join(pins, ", ")}, {"created", created},
	}
}

func gatewayFields(details status.Details) terminal.Fields {
	g := details.Gateway
	if g == nil {
		return nil
	}
	var ports []string
	for _, p := range g.Ports {
		ports = append(ports, strings.TrimSpace(fmt.Sprintf("127.0.0.1:%d to %d %s", p.Host, p.Sandbox, p.Error)))
	}
	traffic := fmt.Sprintf("%s, %d refused, %s sent, %s received",
		plural(int(g.Usage.Requests), "request"), g.Usage.Refusals,
		units.HumanSize(float64(g.Usage.BytesSent)), units.HumanSize(float64(g.Usage.BytesReceived)))
	if g.Usage.Answers > 0 {
		traffic += fmt.Sprintf(", mean latency %s", g.Usage.MeanLatency().Round(100*time.Microsecond))
	}
	fields := terminal.Fields{
		{"allowed", joinRules(g.Allow)}, {"denied", joinRules(g.Deny)},
		{"ports", strings.Join(ports, ", ")}, {"listening", joinPorts(details.Listening)}, {"traffic", traffic},
	}
	add := func(when bool, name, format string, args ...any) {
		if when {
			fields.Add(name, fmt.Sprintf(format, args...))
		}
	}
	add(g.MaxTokens > 0, "tokens", "%d of %d", g.Usage.Tokens, g.MaxTokens)
	add(g.MaxTokens == 0 && g.Usage.Tokens > 0, "tokens", "%d", g.Usage.Tokens)
	add(g.AllowPR && g.GitHubRepo != "", "github", "may create and edit pull requests in %s", g.GitHubRepo)
	add(details.RemoteGateway != nil && len(details.Credentials) > 0, "warning",
		"the cluster's administrators can read the gateway's credentials")
	add(g.SSHAgent, "ssh agent", "relayed; ssh bypasses the push policy")
	add(details.CredentialsExposed, "warning", "credentials are not isolated: programs inside hold the real values")
	logins := strings.Join(g.OwnLogins, ", ")
	add(logins != "", "warning",
		"this sandbox holds a login of its own, which every program inside can read: %s", logins)
	return fields
}

func describeService(service status.Service) string {
	state := string(service.State)
	if service.ExitCode != nil {
		state += fmt.Sprint(" with code ", *service.ExitCode)
	}
	return fmt.Sprintf("%s (%s): %s", service.Name, service.Image, state)
}

func joinRules(rules []network.Rule) string {
	var texts []string
	for _, rule := range rules {
		texts = append(texts, rule.String())
	}
	return strings.Join(distinct(texts), ", ")
}

func describeWork(work *record.Work) string {
	if work == nil {
		return ""
	}
	text := plural(work.Ahead, "commit") + " ahead"
	if work.Target != "" {
		text += " of " + work.Target
	}
	if work.Behind > 0 {
		text += fmt.Sprintf(", %d behind", work.Behind)
	}
	if work.Merged {
		text += ", merged"
	}
	if work.Rebasing {
		text += ", a rebase under way"
	}
	if work.Unpushed > 0 {
		text += fmt.Sprintf(", %d unpushed", work.Unpushed)
	}
	if work.Elsewhere > 0 {
		text += fmt.Sprintf(", %d on other branches", work.Elsewhere)
	}
	if work.Stashed {
		text += ", a stash"
	}
	if work.Uncommitted {
		text += ", uncommitted changes"
	}
	return text
}

func describeSync(sync worktree.SyncStatus, ownBranch string) string {
	text := fmt.Sprintf("both sides are at %.10s", sync.Host)
	switch {
	case sync.State != worktree.InSync:
		return strings.TrimSuffix(string(sync.State)+": "+sync.Reason, ": ")
	case sync.Branch == "":
		return text + ", with HEAD detached inside"
	case sync.Branch != ownBranch:
		return text + ", on the branch " + sync.Branch + " inside"
	}
	return text
}
