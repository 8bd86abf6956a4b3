package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"foundry/internal/guest"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/sandbox"
)

// ResumeAgent brings back the interactive agent that a sandbox was made with, if that has ended with its container.
// The caller holds the sandbox's lock. restarted says that the container has only just started.
func (r Runner) ResumeAgent(ctx context.Context, box *record.Sandbox, restarted bool) error {
	command, err := box.CommandArgs()
	invocation, isAgent := guest.ParseInvocation(command)
	if err != nil || !isAgent || invocation.Headless {
		return err
	}
	session, err := recordedSession(box)
	if err != nil || session.State != CommandRunning {
		return err
	}
	if !restarted {
		if session, err = ReadSession(ctx, box); err != nil || session.State != CommandKilled {
			return err
		}
	}
	// Without tmux it lasted only as long as its terminal.
	if addProgram(ctx, box, "tmux").missing {
		return nil
	}
	settings, err := plan.CommandConfig(ctx, box)
	if err == nil {
		err = r.Admit(ctx, box, settings, command)
	}
	if err != nil {
		return err
	}
	box.Host.Report.Step("Resuming %s in %s", invocation.Agent, box.Name)
	return resumeSession(ctx, box, invocation, "")
}

// resumeSession has the session go on with the conversation of its command, which is over.
// prompt is for a headless agent. The caller holds the sandbox's lock.
func resumeSession(ctx context.Context, box *record.Sandbox, invocation guest.Invocation, prompt string) error {
	agent, err := record.ReadAgent(box, true)
	if err != nil {
		return err
	}
	if agent.Name != invocation.Agent {
		agent.Conversation = ""
	}
	args, err := invocation.Resume(agent.Conversation)
	if err != nil {
		return err
	}
	addProgram(ctx, box, args[0])
	launch, err := nextLaunch(ctx, box)
	if err != nil {
		return err
	}
	// From here on the earlier exit code is gone, so Ctrl-C is too late.
	ctx, cancel := record.AnswerWithin(context.WithoutCancel(ctx), box, record.CommandTimeout)
	defer cancel()
	files := map[string][]byte{record.CommandFile + guest.ResumeSuffix: []byte(strings.Join(args, "\x00"))}
	if invocation.Headless {
		files[record.CommandFile+guest.InputSuffix] = []byte(prompt)
	}
	if err := plan.WriteEtc(box, files); err != nil {
		return err
	}
	if err := plan.SendEtc(ctx, box, slices.Collect(maps.Keys(files))...); err != nil {
		return err
	}
	begin := func(etc *safefs.Root) error { return etc.SetModTime(record.CommandFile, time.Now()) }
	err = safefs.In(box.Path(record.EtcFolder), begin)
	if err = errors.Join(err, sandbox.ForgetExitCode(ctx, box)); err == nil {
		_, err = runOwn(ctx, box, launch)
	}
	return err
}

// nextLaunch returns the command that starts the session's program once more. That takes the place of the shell which
// the last one has left, unless somebody may have used that.
func nextLaunch(ctx context.Context, box *record.Sandbox) (Command, error) {
	const unlessAttached = "#{?session_last_attached,,#{" + guest.AgentPaneOption + "}}"
	panes, err := runOwn(ctx, box, Command{Args: tmuxCommand("list-panes", "-t", "=main:", "-F", unlessAttached)})
	failed, _ := errors.AsType[*exitFailure](err)
	var args []string
	switch {
	case failed != nil && failed.code == guest.CodeUnavailable:
		return Command{Args: sessionProgram(), detached: true}, nil
	case failed != nil:
		args = newDetachedSession()
	case err != nil:
		return Command{}, fmt.Errorf("look for the session: %w", err)
	case panes == guest.AgentPaneClosed+"\n":
		args = tmuxCommand("respawn-pane", "-k", "-t", "=main:")
	default:
		args = tmuxCommand("new-window", "-t", "=main:")
	}
	return Command{Args: slices.Concat(args, sessionProgram())}, nil
}
