// Package status works out what `list` and `status` report of a sandbox. It may not start or stop one.
// It is not an API.
package status

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"foundry/internal/agents"
	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/pullrequest"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/network"
	"foundry/network/gateway"
	"foundry/state"
	"foundry/worktree"
	"foundry/worktree/diff"
)

// onDisk is what a sandbox's files say of it. It can be read while the engine is being asked.
type onDisk struct {
	box  *record.Sandbox
	info record.Info
	// lost names a folder that is gone, and unread says why the agent's state is unknown.
	lost, unread error
	// online says that it has a gateway.
	online bool
}

// readDisk takes the container to be running unless the user has stopped it.
func readDisk(box *record.Sandbox) onDisk {
	d := onDisk{box: box, info: box.Describe(record.Stopped), lost: box.CheckFolders()}
	d.info.GatewayPID, d.online = box.Host.Programs.GatewayAlive(box.Path())
	d.info.Agent, d.unread = record.ReadAgent(box, !box.Stopped)
	return d
}

// sumUp adds what the sandbox's engine said of its container, or failed to say.
func (d onDisk) sumUp(ctx context.Context, container backend.Status, unreachable error) record.Info {
	box, info := d.box, d.info
	if unreachable == nil && !container.Exists && box.Damage == nil {
		_, unreachable = box.VerifiedEngine(ctx)
	}
	uncleared := box.Phase != record.Ready && sandbox.OutOfReach(box, box.Damage)
	switch {
	case fault.CodeOf(box.Damage) == state.CodeNewerFormat, uncleared:
		info.AddProblem(record.Unknown, box.Damage)
	case box.Damage != nil:
		info.AddProblem(record.Broken, box.Damage)
	case d.lost != nil:
		info.AddProblem(record.Broken, d.lost)
	case unreachable != nil:
		info.AddProblem(record.Unknown, unreachable)
	case !container.Exists && !box.Stopped:
		info.AddProblem(record.Broken, repairable(box, errors.New("its container is gone")))
	case container.Lost != "" && !box.Stopped:
		info.AddProblem(record.Broken, repairable(box, errors.New("its pod "+container.Lost)))
	case container.Paused:
		info.AddProblem(record.Degraded, repairable(box, errors.New("its container is paused")))
	case container.Running && !d.online:
		offline := errors.New("its gateway is not running, so it has no network")
		info.AddProblem(record.Degraded, repairable(box, offline))
	case container.Running:
		info.Status = record.Running
	}
	// An engine that doesn't answer may well be running the agent, whose files then tell the truth.
	if running := container.Running || unreachable != nil && !box.Stopped; running == box.Stopped {
		info.Agent, d.unread = record.ReadAgent(box, running)
	}
	if d.unread != nil {
		info.AddProblem(info.Status, fmt.Errorf("read its agent's state: %w", d.unread))
	}
	return info
}

func repairable(box *record.Sandbox, problem error) error {
	return fault.New(fault.Failed, "%w", problem).Hint("`foundry start %s` repairs that", box.Name)
}

// Describe reports on one sandbox.
func Describe(ctx context.Context, box *record.Sandbox) record.Info {
	container, err := sandbox.ContainerState(ctx, box)
	var pod backend.Status
	if err == nil {
		pod, err = sandbox.GatewayPodState(ctx, box)
	}
	return readDisk(box).withGatewayPod(ctx, container, pod, true).sumUp(ctx, container, err)
}

// Details is Info with what takes a closer look.
type Details struct {
	record.Info
	Sync               *worktree.SyncStatus `json:"sync,omitempty"`
	Gateway            *GatewayDetails      `json:"gateway,omitempty"`
	Services           []Service            `json:"services"`
	OutOfMemory        bool                 `json:"out_of_memory"`
	NestedRepositories []string             `json:"nested_repositories"`
	// PullRequest is the one that `push --pr` last opened or found.
	PullRequest *pullrequest.PullRequest `json:"pull_request,omitempty"`
	// Listening has the ports at which its programs serve its localhost.
	Listening []uint16 `json:"listening"`
}

// ReadDetails syncs the sandbox, and looks at it closely.
func ReadDetails(ctx context.Context, box *record.Sandbox) (Details, error) {
	details, unjoined := Details{Listening: []uint16{}}, sandbox.Rejoin(ctx, box)
	var unsynced error
	if box.Damage == nil && box.CheckFolders() == nil {
		var status worktree.SyncStatus
		if status, unsynced = sandbox.Sync(ctx, box); unsynced == nil {
			details.Sync = &status
		}
	}
	container, err := sandbox.ContainerState(ctx, box)
	var uncopied error
	if container.Running && !container.Paused {
		uncopied = sandbox.CopySession(ctx, box)
	}
	if details.Info = readDisk(box).sumUp(ctx, container, err); uncopied != nil {
		details.AddProblem(details.Status, uncopied)
	}
	if unjoined != nil && details.Status != record.Unknown {
		details.AddProblem(details.Status, unjoined)
	}
	running := details.Status == record.Running
	if details.Services = readServices(ctx, box, &details.Info); running {
		if err := sandbox.GatewayReady(ctx, box); err != nil {
			details.AddProblem(record.Degraded, repairable(box, err))
		}
	}
	if box.Damage == nil {
		traffic, err := readGatewayDetails(ctx, box)
		if details.Gateway = &traffic; err != nil && details.Status != record.Degraded {
			details.AddProblem(details.Status, err)
		}
		if err := details.readOwnLogins(ctx, box); err != nil {
			details.AddProblem(details.Status, fmt.Errorf("look for its own logins: %w", err))
		}
	}
	if unsynced != nil && details.Status != record.Unknown {
		details.AddProblem(details.Status, unsynced)
	}
	if details.OutOfMemory = container.OutOfMemory; container.Running && !container.Paused {
		client := sandbox.Guest(box)
		inside, err := client.Status(ctx)
		if err = errors.Join(err, client.Close()); err != nil && !errors.Is(err, backend.ErrNotRunning) {
			details.AddProblem(details.Status, fmt.Errorf("look for out-of-memory kills: %w", err))
		}
		details.OutOfMemory = inside.MemoryKills > 0
		details.Listening = append(details.Listening, inside.Listening...)
	}
	if details.OutOfMemory {
		killed := fault.New(fault.Failed, "a process was killed because the sandbox ran out of memory")
		details.AddProblem(details.Status, killed.Hint("`foundry rebuild %s --memory SIZE` gives it more", box.Name))
	}
	if box.SetUpFailed {
		failed := fault.New(sandbox.CodeSetup, "its set-up failed")
		details.AddProblem(details.Status, failed.Hint("`foundry rebuild %s` runs it again", box.Name))
	}
	if details.Sync != nil && details.Status != record.Unknown && details.Status != record.Broken && !container.Paused {
		if details.Work, err = ReadWork(ctx, box); err != nil {
			details.AddProblem(details.Status, err)
		}
	}
	if details.PullRequest, err = record.ReadPullRequest(box); err != nil {
		details.AddProblem(details.Status, err)
	}
	if err := noticeFailure(box); err != nil {
		details.AddProblem(details.Status, err)
	}
	nested, err := diff.NestedRepositories(ctx, box.Checkout())
	details.NestedRepositories = append([]string{}, nested...)
	return details, err
}

func (d *Details) readOwnLogins(ctx context.Context, box *record.Sandbox) error {
	if box.InVolumes() && !hasWork(d.Status) {
		return nil
	}
	return sandbox.WithFolders(ctx, box, func(f sandbox.Folders) error {
		d.Gateway.OwnLogins = agents.OwnLogins(f.Home)
		return nil
	})
}

// GatewayDetails is what a sandbox may reach, and what it has used. Its JSON is a contract.
type GatewayDetails struct {
	Allow      []network.Rule  `json:"allow"`
	Deny       []network.Rule  `json:"deny"`
	Ports      []gatewayd.Port `json:"ports"`
	Usage      gateway.Usage   `json:"usage"`
	MaxTokens  int64           `json:"max_tokens"`
	GitHubRepo string          `json:"github_repo"`
	AllowPR    bool            `json:"allow_pr"`
	SSHAgent   bool            `json:"ssh_agent"`
	// OwnLogins names the programs that have logged in inside, and so hold a real credential there.
	OwnLogins []string `json:"own_logins"`
}

// readGatewayDetails fills in all that it can, even if it fails.
func readGatewayDetails(ctx context.Context, box *record.Sandbox) (d GatewayDetails, err error) {
	s := box.Settings.Gateway
	added, err := gatewayd.ReadRules(box.Path())
	d = GatewayDetails{
		Allow: append([]network.Rule{}, slices.Concat(s.Allow, added.Allow)...),
		Deny:  append([]network.Rule{}, slices.Concat(s.Deny, added.Deny)...),
		Ports: []gatewayd.Port{}, MaxTokens: s.MaxTokens, GitHubRepo: s.GitHub.Repo, AllowPR: s.GitHub.AllowPR,
		SSHAgent: s.SSHAgent, OwnLogins: []string{},
	}
	if err != nil {
		return d, err
	}
	if d.Ports, err = sandbox.Ports(box); err != nil {
		return d, err
	}
	activity, err := gatewayd.ReadActivity(ctx, box.Path())
	d.Usage = activity.Usage
	return d, err
}
