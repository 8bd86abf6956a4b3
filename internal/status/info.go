package status

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/state"
	"foundry/worktree"
	"foundry/worktree/diff"
)

// judge judges the sandbox by what its engine said of its container, or failed to say.
func judge(ctx context.Context, box *record.Sandbox, condition backend.Status, unanswered error) record.Info {
	info := box.Describe(record.Stopped)
	pid, _ := gatewayd.Alive(box.Path())
	info.GatewayPID = pid
	if unanswered == nil && !condition.Exists && box.Damage == nil {
		_, unanswered = box.VerifiedEngine(ctx)
	}
	revive := fmt.Sprintf("`foundry start %s` repairs that", box.Name)
	switch lost := box.CheckFolders(); {
	case fault.CodeOf(box.Damage) == state.CodeNewerFormat:
		info.AddProblem(record.Unknown, box.Damage)
	case box.Damage != nil:
		info.AddProblem(record.Broken, box.Damage)
	case lost != nil:
		info.AddProblem(record.Broken, lost)
	case unanswered != nil:
		info.AddProblem(record.Unknown, unanswered)
	case !condition.Exists && !box.Stopped:
		info.AddProblem(record.Broken, fault.New(fault.NotFound, "its container is gone").Hint("%s", revive))
	case condition.Paused:
		info.AddProblem(record.Degraded, fault.New(fault.Failed, "its container is paused").Hint("%s", revive))
	case condition.Running && pid == 0:
		info.AddProblem(record.Degraded, fault.New(fault.Gateway, "its gateway is not running, so it has no network").Hint("%s", revive))
	case condition.Running:
		info.Status = record.Running
	}
	return info
}

// Describe asks after one sandbox.
func Describe(ctx context.Context, box *record.Sandbox) record.Info {
	condition, err := sandbox.ContainerState(ctx, box)
	return judge(ctx, box, condition, err)
}

// Infos asks after many sandboxes, with one call to each of their engines.
func Infos(ctx context.Context, host *record.Host, boxes []*record.Sandbox) []record.Info {
	type answer struct {
		containers []backend.Resource
		err        error
	}
	answers := map[backend.Endpoint]answer{}
	infos := make([]record.Info, len(boxes))
	for i, box := range boxes {
		said, asked := answers[box.Docker.Endpoint]
		if !asked && box.ID != "" {
			var engine backend.Backend
			if engine, said.err = box.Engine(ctx); said.err == nil {
				said.containers, said.err = engine.List(ctx, backend.Owner{Anyone: true}, backend.KindContainer)
			}
			answers[box.Docker.Endpoint] = said
		}
		var condition backend.Status
		name := string(box.Container())
		if at := slices.IndexFunc(said.containers, func(c backend.Resource) bool { return c.Name == name }); at >= 0 {
			condition = said.containers[at].Status
		}
		infos[i] = judge(ctx, box, condition, said.err)
	}
	return infos
}

// Details is Info with what takes a closer look.
type Details struct {
	record.Info
	Sync               *worktree.SyncStatus `json:"sync,omitempty"`
	Gateway            *GatewayDetails      `json:"gateway,omitempty"`
	OutOfMemory        bool                 `json:"out_of_memory"`
	NestedRepositories []string             `json:"nested_repositories"`
}

// ReadDetails syncs the sandbox, and looks at it closely.
func ReadDetails(ctx context.Context, box *record.Sandbox) (Details, error) {
	var details Details
	var unsynced error
	if box.Damage == nil && box.CheckFolders() == nil {
		var standing worktree.SyncStatus
		if standing, unsynced = sandbox.Sync(ctx, box); unsynced == nil {
			details.Sync = &standing
		}
	}
	condition, err := sandbox.ContainerState(ctx, box)
	details.Info = judge(ctx, box, condition, err)
	if details.Status == record.Running {
		reportServices(ctx, box, &details.Info)
		if err := sandbox.GatewayReady(ctx, box); err != nil {
			details.AddProblem(record.Degraded, fault.New(fault.Gateway, "%w", err).Hint("`foundry start %s` repairs that", box.Name))
		}
	}
	if box.Damage == nil {
		traffic, err := readGatewayDetails(ctx, box)
		if details.Gateway = &traffic; err != nil && details.Status != record.Degraded {
			details.AddProblem(details.Status, err)
		}
	}
	if unsynced != nil && details.Status != record.Unknown {
		details.AddProblem(details.Status, unsynced)
	}
	if details.OutOfMemory = condition.OutOfMemory; condition.Running && !condition.Paused {
		kills, err := sandbox.MemoryKills(ctx, box, box.Container())
		if err != nil && !errors.Is(err, backend.ErrNotRunning) {
			details.AddProblem(details.Status, err)
		}
		details.OutOfMemory = kills > 0
	}
	if details.OutOfMemory {
		details.AddProblem(details.Status, fault.New(fault.Failed, "a process was killed because the sandbox ran out of memory").Hint("make the next one with a larger --memory"))
	}
	if details.Sync != nil && details.Status != record.Unknown && details.Status != record.Broken && !condition.Paused {
		if details.Work, err = ReadWork(ctx, box); err != nil {
			details.AddProblem(details.Status, err)
		}
	}
	nested, err := diff.NestedRepositories(ctx, box.Checkout())
	details.NestedRepositories = append([]string{}, nested...)
	return details, err
}

// reportServices adds a problem for each service of a running sandbox that is down.
func reportServices(ctx context.Context, box *record.Sandbox, info *record.Info) {
	for _, service := range box.Settings.Project.Services {
		engine, err := box.Engine(ctx)
		var found backend.Status
		if err == nil {
			found, err = engine.Inspect(ctx, box.ServiceContainer(service.Name))
		}
		if err != nil {
			info.AddProblem(info.Status, err)
		} else if trouble := sandbox.TroubleOf(found); trouble != "" {
			info.AddProblem(record.Degraded, fault.New(sandbox.CodeService, "its service %s %s", service.Name, trouble).
				Hint("`foundry start %s` starts it again, and `docker logs %s` shows its output", box.Name, box.ServiceContainer(service.Name)))
		}
	}
}
