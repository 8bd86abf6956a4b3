package sandbox

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"foundry/internal/audit"
	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/hostpath"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/state"
	"foundry/worktree"
)

// activeSince reports whether the sandbox was used, reached out or changed a file after moment. An idle agent redraws
// its screen, polls git and calls home, so with one only its last turn and the workspace count.
func activeSince(ctx context.Context, box *record.Sandbox, moment time.Time) (bool, error) {
	if err := CatchUp(ctx, box); err != nil {
		return false, err
	}
	agent, err := record.ReadAgent(box, !box.Stopped)
	if err != nil {
		return false, err
	}
	dirs, last := []string{box.Checkout().Dir()}, lastTurnOrUse(box, agent)
	if agent.State != record.AgentIdle {
		dirs, last = append(dirs, box.Path("guest")), record.ModifiedAfter(last, box.Path(audit.FileName))
	}
	if last.After(moment) {
		return true, nil
	}
	if box.InVolumes() {
		inside := []string{hostpath.Workspace, worktree.GuestGitDir, hostpath.GuestHome}
		if agent.State == record.AgentIdle {
			inside = inside[:1]
		}
		found, err := surveyVolumes(ctx, box, inside...)
		return found.Partial || found.Quiet < time.Since(moment), err
	}
	errFound := errors.New("found")
	for _, dir := range dirs {
		err := safefs.WalkReadable(ctx, dir, func(entry safefs.Entry) error {
			// A time in the future is no sign of life, or it would keep a sandbox for ever.
			changed := entry.Info.ModTime()
			return fault.OnlyIf(changed.After(moment) && !changed.After(time.Now()), errFound)
		})
		if err != nil {
			return errors.Is(err, errFound), fault.OnlyIf(!errors.Is(err, errFound), err)
		}
	}
	return false, nil
}

// lastTurnOrUse is when the user last used the sandbox, or its idle agent ended a turn if that was later.
func lastTurnOrUse(box *record.Sandbox, agent record.Agent) time.Time {
	if used := box.LastUsed(); agent.State != record.AgentIdle || used.After(agent.Since) {
		return used
	}
	return agent.Since
}

// busyProgram names a process of the agent's, other than tmux and shells that wait at their prompt. It prefers one
// that says something to a shell or a cat that only serves another. With servesOne, those serve one that is left out.
func busyProgram(processes [][]string, servesOne bool) (name string) {
	for _, args := range processes {
		line, base := strings.Join(args, " "), strings.TrimPrefix(path.Base(args[0]), "-")
		switch {
		// The main process of a container that an earlier foundry made, its init, and a guest that was added to it.
		case strings.Contains(line, "sh -c set -- /workspace/"), strings.HasPrefix(line, record.GuestEtc+"/"):
		case strings.HasPrefix(line, "tmux"), len(args) == 1 && (base == "sh" || base == "bash"):
		case args[0] == "sh", args[0] == record.GuestRelay, line == "cat":
			if !servesOne {
				name = args[0]
			}
		default:
			return args[0]
		}
	}
	return name
}

// busy says what the sandbox is doing, or "" if nothing. With exceptIdleAgent, an agent that waits for a prompt does
// nothing, and neither do the programs that it has started, such as its MCP servers.
func busy(ctx context.Context, box *record.Sandbox, exceptIdleAgent bool) (string, error) {
	lock, free, err := state.TryAcquire(box.Host.Home.Lock("use", box.Name))
	if err != nil || !free {
		return "it is attached, or running a command", err
	}
	if err := lock.Unlock(); err != nil || box.ID == "" {
		return "", err
	}
	if err := CatchUp(ctx, box); err != nil {
		return "", err
	}
	agent, err := record.ReadAgent(box, !box.Stopped)
	if err != nil {
		return "", err
	}
	if agent.State != record.AgentIdle || !exceptIdleAgent {
		agent.PID = 0
	}
	ctx, cancel := record.AnswerWithin(ctx, box, record.CheckTimeout)
	defer cancel()
	var status guest.Status
	// foundry's own look at the files is no sign of life.
	err = box.WithLock(ctx, record.InspectLock, func() (err error) {
		client := Guest(box)
		status, err = client.StatusWithout(ctx, agent.PID)
		return errors.Join(err, client.Close())
	})
	if errors.Is(err, guest.ErrNoAnswer) {
		return fmt.Sprintf("it did not say within %s what it is running", record.CheckTimeout), nil
	}
	switch name := busyProgram(status.Processes, agent.PID != 0); {
	case name == "":
		return "", fault.OnlyIf(!errors.Is(err, backend.ErrNotRunning), err)
	case slices.Contains(guest.Agents, agent.Name) &&
		(agent.State == record.AgentWorking || agent.State == record.AgentWaiting):
		return fmt.Sprintf("its agent, %s, is %s", agent.Name, agent.State), err
	default:
		return fmt.Sprintf("it is busy running %.200s", name), err
	}
}
