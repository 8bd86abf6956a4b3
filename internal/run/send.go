package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"foundry/internal/agents"
	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/timing"
	"foundry/state"
)

// The codes of a follow-up that has failed.
const (
	// CodeNoAgent and CodeAgentBlocked say that nothing was sent.
	CodeNoAgent      fault.Code = "no_agent"
	CodeAgentBlocked fault.Code = "agent_blocked"
	// CodeNotTaken says that the agent was given the text, and has not reported that it took it.
	CodeNotTaken fault.Code = "not_taken"
)

// Send gives the sandbox's agent a follow-up once its turn is over, and returns when the agent has taken it.
// It starts the sandbox if needed. If ctx ends during the wait for that turn, nothing is sent.
func Send(ctx context.Context, box *record.Sandbox, text string) (err error) {
	s := &sender{box: box}
	if s.prompt, err = agents.AsPrompt(text); err != nil {
		return err
	}
	command, err := box.CommandArgs()
	if err != nil {
		return err
	}
	if err := sandbox.CatchUp(ctx, box); err != nil {
		return err
	}
	agent, err := record.ReadAgent(box, !box.Stopped)
	if err != nil {
		return err
	}
	// This one may have been started by hand, even after a headless run.
	isOpen := agent.Pane != "" && !agent.Headless && agent.State != record.AgentExited
	var isAgent bool
	if s.invocation, isAgent = guest.ParseInvocation(command); !isAgent && !isOpen {
		return noAgent(box)
	}
	if command == nil {
		command = []string{agent.Name}
	}
	settings, err := plan.CommandConfig(ctx, box)
	if err != nil {
		return err
	}
	if err := box.Host.Commands.AdmitFollowUp(ctx, box, settings, command, s.prompt); err != nil {
		return err
	}
	if err := sandbox.EnsureRunning(ctx, box); err != nil {
		return err
	}
	release, err := box.MarkInUse(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, release()) }()
	waiting := box.Host.Report.Waiting("an earlier follow-up to " + box.Name)
	return state.WithLock(ctx, box.Host.Home.Lock(record.SendLock, box.Name), waiting, func() error {
		if s.invocation.Headless && !isOpen {
			return s.runAgain(ctx, command)
		}
		return s.typeIn(ctx)
	})
}

// backOff is the time until the next look, in a wait that began then. A look at the screen runs a program.
func backOff(began time.Time) time.Duration {
	return min(time.Second, pollInterval+time.Since(began)/10)
}

func noAgent(box *record.Sandbox) error {
	return fault.New(CodeNoAgent, "no agent is open in %s", box.Name).
		Hint("start one after `foundry attach %[1]s`, or with `foundry rebuild %[1]s -- AGENT`", box.Name)
}

// sender is one follow-up on its way.
type sender struct {
	box    *record.Sandbox
	prompt string
	// invocation is the sandbox's own command, if that is an agent.
	invocation guest.Invocation
	// checked is when the agent was last seen to be alive.
	checked time.Time
}

// checkRunning fails if the sandbox was stopped or destroyed during a wait. A follow-up doesn't undo that.
func (s *sender) checkRunning() error {
	switch now, err := s.box.Host.Read(s.box.Name); {
	case err != nil:
		return err
	case now.ID != s.box.ID || now.Phase != record.Ready:
		return record.NotFound(s.box.Name)
	case now.Stopped:
		return fault.New(CodeNoAgent, "%s was stopped, so nothing was sent", s.box.Name)
	}
	return nil
}

// runAgain waits for a headless run of command to end, and starts the next.
func (s *sender) runAgain(ctx context.Context, command []string) error {
	box := s.box
	found, err := ReadSession(ctx, box)
	if err != nil {
		return err
	}
	if found.State == CommandRunning {
		box.Host.Report.Step("Waiting for "+string(turn), s.invocation.Agent)
	}
	if found.State != CommandKilled {
		if ended, err := WaitForSession(ctx, box, nil); err != nil {
			return err
		} else if ended.State == CommandKilled {
			// A rebuild may be about to start a command of its own.
			return fault.New(CodeNoAgent, "the turn of %s was cut short, so nothing was sent", s.invocation.Agent)
		}
	}
	before, err := record.ReadAgent(box, true)
	if err != nil {
		return err
	}
	err = sandbox.Locked(ctx, box, func() error {
		if err := s.checkRunning(); err != nil {
			return err
		}
		// A rebuild may have given it another command.
		if now, err := box.CommandArgs(); err != nil {
			return err
		} else if !slices.Equal(now, command) {
			return fault.New(CodeNoAgent, "%s has another command now, so nothing was sent", box.Name)
		}
		return resumeSession(ctx, box, s.invocation, s.prompt)
	})
	if err != nil {
		return err
	}
	return s.awaitTaken(ctx, before, func() error { return nil })
}

// awaitTaken waits for the agent to report a prompt that came after before, and calls meanwhile between its looks.
func (s *sender) awaitTaken(ctx context.Context, before record.Agent, meanwhile func() error) error {
	// Gemini CLI reads a paste one character at a time.
	limit := time.Minute * time.Duration(1+len(s.prompt)/(128<<10))
	var failure error
	for began := time.Now(); ; {
		// The report has the last word: an agent may take the prompt and exit between two looks.
		if failure != nil && ctx.Err() == nil {
			failure = errors.Join(failure, sandbox.CopySession(ctx, s.box))
		}
		agent, err := record.ReadAgent(s.box, true)
		switch {
		case err != nil, agent.Prompts != before.Prompts:
			return err
		case failure != nil:
			return fault.New(CodeNotTaken, "%s was given the text, but has not taken it: %w", before.Name, failure).
				Hint("look at `foundry peek %s` before you send it again", s.box.Name)
		case agent.State == record.AgentExited:
			failure = errors.New("it has exited")
		case time.Since(began) > limit:
			failure = fmt.Errorf("%.0f seconds have passed", limit.Seconds())
		default:
			if failure = meanwhile(); failure == nil {
				failure = timing.Sleep(ctx, backOff(began))
			}
		}
	}
}
