package sandbox

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"foundry/compose"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/network"
	"foundry/state"
	"foundry/worktree"
)

// Status is a sandbox's condition in one word.
type Status string

// The statuses.
const (
	Running  Status = "running"
	Stopped  Status = "stopped"
	Degraded Status = "degraded" // it runs, but has no gateway and so no network
	Broken   Status = "broken"   // its state is damaged, or its container or files are gone
	Unknown  Status = "unknown"  // its engine doesn't answer
	Planned  Status = "planned"  // in a dry run only
)

// Info is a sandbox as commands report it. Its JSON is a contract.
type Info struct {
	ID          string            `json:"id"`
	Name        string            `json:"name"`
	Status      Status            `json:"status"`
	Repo        string            `json:"repo"`
	Branch      string            `json:"branch"`
	Base        string            `json:"base"`
	Worktree    string            `json:"worktree"`
	HostBranch  string            `json:"host_branch"`
	Workdir     string            `json:"workdir"`
	ComposeFile string            `json:"compose_file"`
	Container   string            `json:"container"`
	Image       string            `json:"image"`
	Subnet      string            `json:"subnet"`
	NetworkMode network.Mode      `json:"network_mode"`
	GatewayPID  int               `json:"gateway_pid"`
	Credentials []string          `json:"credentials"`
	Labels      map[string]string `json:"labels"`
	CreatedAt   time.Time         `json:"created_at"`
	LastUsedAt  time.Time         `json:"last_used_at"`
	// CredentialsExposed marks a sandbox made with --no-isolate-credentials.
	CredentialsExposed bool `json:"credentials_exposed"`
	// Work is set by list and status, if the sandbox's git can tell.
	Work *Work `json:"work,omitempty"`
	// Problems say why the status isn't running or stopped, and what else needs the user.
	Problems []Problem `json:"problems"`
}

// Problem is something wrong with a sandbox, and the way out.
type Problem struct {
	Message string `json:"message"`
	Hint    string `json:"hint"`
}

func (i *Info) report(status Status, err error) {
	i.Status = status
	i.Problems = append(i.Problems, Problem{err.Error(), fault.HintOf(err)})
}

func (b *Sandbox) describe(status Status) Info {
	info := Info{
		ID: b.ID, Name: b.Name, Status: status, Repo: b.Source.Location, Branch: b.Branch, Base: b.Base,
		Worktree: b.Checkout().Dir(), HostBranch: b.Checkout().HostBranch(), Workdir: b.Workdir(),
		ComposeFile: b.Path(composeFile), Image: b.Settings.Image, NetworkMode: b.Settings.Gateway.Mode,
		Credentials: []string{}, Labels: map[string]string{}, Problems: []Problem{}, CredentialsExposed: b.Settings.Gateway.ExposeCredentials,
		CreatedAt: b.CreatedAt.Truncate(time.Millisecond), LastUsedAt: b.LastUsed().Truncate(time.Millisecond),
	}
	if b.ID != "" {
		info.Container = b.Container()
	}
	if b.Subnet.IsValid() {
		info.Subnet = b.Subnet.String()
	}
	maps.Copy(info.Labels, b.Settings.Labels)
	for _, grant := range b.Settings.Gateway.Grants {
		info.Credentials = append(info.Credentials, grant.Env)
	}
	return info
}

// info judges the sandbox by what its engine said of its container, or failed to say.
func (b *Sandbox) info(ctx context.Context, condition compose.Condition, unanswered error) Info {
	info := b.describe(Stopped)
	pid, _ := gatewayd.Alive(b.Path())
	info.GatewayPID = pid
	if unanswered == nil && !condition.Exists && b.Damage == nil {
		_, unanswered = b.verifiedEngine(ctx)
	}
	revive := fmt.Sprintf("`foundry start %s` repairs that", b.Name)
	switch lost := b.LostPart(); {
	case fault.CodeOf(b.Damage) == state.CodeNewerFormat:
		info.report(Unknown, b.Damage)
	case b.Damage != nil:
		info.report(Broken, b.Damage)
	case lost != nil:
		info.report(Broken, lost)
	case unanswered != nil:
		info.report(Unknown, unanswered)
	case !condition.Exists && !b.Stopped:
		info.report(Broken, fault.New(fault.NotFound, "its container is gone").Hint("%s", revive))
	case condition.Paused:
		info.report(Degraded, fault.New(fault.Failed, "its container is paused").Hint("%s", revive))
	case condition.Running && pid == 0:
		info.report(Degraded, fault.New(fault.Gateway, "its gateway is not running, so it has no network").Hint("%s", revive))
	case condition.Running:
		info.Status = Running
	}
	return info
}

// Info asks after one sandbox.
func (b *Sandbox) Info(ctx context.Context) Info {
	condition, err := b.Condition(ctx)
	return b.info(ctx, condition, err)
}

// Condition is the engine's word on the sandbox's container.
func (b *Sandbox) Condition(ctx context.Context) (compose.Condition, error) {
	if b.ID == "" {
		return compose.Condition{}, nil
	}
	engine, err := b.Engine(ctx)
	if err != nil {
		return compose.Condition{}, err
	}
	return engine.Inspect(ctx, b.Container())
}

// Infos asks after many sandboxes, with one call to each of their engines.
func (m *Manager) Infos(ctx context.Context, boxes []*Sandbox) []Info {
	type answer struct {
		containers []compose.Resource
		err        error
	}
	answers := map[compose.Endpoint]answer{}
	infos := make([]Info, len(boxes))
	for i, box := range boxes {
		said, asked := answers[box.Docker.Endpoint]
		if !asked && box.ID != "" {
			var engine *compose.Engine
			if engine, said.err = box.Engine(ctx); said.err == nil {
				said.containers, said.err = engine.AllContainers(ctx)
			}
			answers[box.Docker.Endpoint] = said
		}
		var condition compose.Condition
		name := box.Container()
		if at := slices.IndexFunc(said.containers, func(c compose.Resource) bool { return c.Name == name }); at >= 0 {
			condition = said.containers[at].Condition
		}
		infos[i] = box.info(ctx, condition, said.err)
	}
	return infos
}

// Details is Info with what takes a closer look.
type Details struct {
	Info
	Sync               *worktree.Standing `json:"sync,omitempty"`
	Gateway            *GatewayDetails    `json:"gateway,omitempty"`
	OutOfMemory        bool               `json:"out_of_memory"`
	NestedRepositories []string           `json:"nested_repositories"`
}

// Details syncs the sandbox, and looks at it closely.
func (b *Sandbox) Details(ctx context.Context) (Details, error) {
	var details Details
	var unsynced error
	if b.Damage == nil && b.LostPart() == nil {
		var standing worktree.Standing
		if standing, unsynced = b.Sync(ctx); unsynced == nil {
			details.Sync = &standing
		}
	}
	condition, err := b.Condition(ctx)
	details.Info = b.info(ctx, condition, err)
	if details.Status == Running {
		b.reportServices(ctx, &details.Info)
		if err := b.gatewayReady(ctx); err != nil {
			details.report(Degraded, fault.New(fault.Gateway, "%w", err).Hint("`foundry start %s` repairs that", b.Name))
		}
	}
	if b.Damage == nil {
		traffic, err := b.gatewayDetails(ctx)
		if details.Gateway = &traffic; err != nil && details.Status != Degraded {
			details.report(details.Status, err)
		}
	}
	if unsynced != nil && details.Status != Unknown {
		details.report(details.Status, unsynced)
	}
	if details.OutOfMemory = condition.OutOfMemory; condition.Running && !condition.Paused {
		kills, err := b.memoryKills(ctx, b.Container())
		if err != nil && !compose.IsNotRunning(err) {
			details.report(details.Status, err)
		}
		details.OutOfMemory = kills > 0
	}
	if details.OutOfMemory {
		details.report(details.Status, fault.New(fault.Failed, "a process was killed because the sandbox ran out of memory").Hint("make the next one with a larger --memory"))
	}
	if details.Sync != nil && details.Status != Unknown && details.Status != Broken && !condition.Paused {
		if details.Work, err = b.Work(ctx); err != nil {
			details.report(details.Status, err)
		}
	}
	nested, err := b.Checkout().NestedRepositories(ctx)
	details.NestedRepositories = append([]string{}, nested...)
	return details, err
}
