package run

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"foundry/internal/agents"
	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/timing"
)

// obstacle is what a follow-up waits for. It follows "Waiting for", and takes the agent's name.
type obstacle string

const (
	turn   obstacle = "%s to finish its turn"
	start  obstacle = "%s to open, and report its state"
	dialog obstacle = "a person to answer %s, or to close what covers its input box"
	draft  obstacle = "a person to send or clear the draft in the input box of %s"
)

// patience bounds the wait where there is no terminal, and so perhaps no person. A turn may take any time.
var patience = map[obstacle]time.Duration{start: 3 * time.Minute, dialog: time.Minute, draft: time.Minute}

// settleTime is how long an input box must stay as it is before anything is typed into it.
const settleTime = 300 * time.Millisecond

// typeIn waits until an interactive agent shows an empty input box, pastes the prompt there, and presses Enter.
func (s *sender) typeIn(ctx context.Context) error {
	var last obstacle
	said, since := map[obstacle]bool{}, time.Now()
	for {
		if err := s.checkRunning(); err != nil {
			return err
		}
		agent, err := record.ReadAgent(s.box, true)
		if err != nil {
			return err
		}
		next, err := s.attempt(ctx, agent)
		if err != nil || next == "" {
			return err
		}
		if next != last {
			last, since = next, time.Now()
		}
		what := fmt.Sprintf(string(next), agent.Name)
		if !said[next] && time.Since(since) > time.Second {
			said[next] = true
			s.box.Host.Report.Step("Waiting for %s", what)
		}
		if limit, limited := patience[next]; limited && !s.box.Host.Prompt && time.Since(since) > limit {
			return fault.New(CodeAgentBlocked, "nothing was sent, after waiting %s for %s", limit, what).
				Hint("`foundry peek %[1]s` shows its screen, and `foundry attach %[1]s` gets you there", s.box.Name)
		}
		if err := timing.Sleep(ctx, backOff(since)); err != nil {
			return err
		}
	}
}

// attempt sends the prompt, or else says what is in the way.
func (s *sender) attempt(ctx context.Context, agent record.Agent) (obstacle, error) {
	switch {
	case agent.State == record.AgentWaiting:
		return dialog, s.checkAlive(ctx, agent)
	case agent.State == record.AgentWorking && agent.Pane == "":
		return start, s.checkAlive(ctx, agent)
	case agent.State == record.AgentWorking:
		return turn, s.checkAlive(ctx, agent)
	case agent.State != record.AgentIdle || agent.Pane == "":
		return "", noAgent(s.box)
	}
	p := pane{box: s.box, agent: agent.Name, id: agent.Pane}
	view, err := p.look(ctx)
	switch {
	case err != nil:
		return "", err
	case view.input == agents.InputCovered:
		return dialog, nil
	case view.input == agents.InputDraft:
		return draft, nil
	case !view.guarded && strings.Contains(s.prompt, "\n"):
		const lines = "%s was started from a shell, which would run the text's lines if it ended, so nothing was sent"
		return "", fault.New(fault.Refused, lines, agent.Name).
			Hint("send a single line, or have foundry start it: `foundry rebuild %s -- %s`", s.box.Name, agent.Name)
	}
	// A person's own prompt may have emptied the box just now.
	if err := timing.Sleep(ctx, settleTime); err != nil {
		return "", err
	}
	now, err := record.ReadAgent(s.box, true)
	if err != nil || now.State != agent.State || now.Prompts != agent.Prompts {
		return turn, err
	}
	if again, err := p.look(ctx); err != nil || again != view {
		return draft, err
	}
	return s.deliver(ctx, agent, p, view)
}

// deliver pastes the prompt and submits it. Half of that would leave a draft in the way of the next follow-up, so it
// goes on for a moment after Ctrl-C.
func (s *sender) deliver(caller context.Context, agent record.Agent, p pane, view paneView) (obstacle, error) {
	const grace = 5 * time.Second
	if caller.Err() != nil {
		return "", context.Cause(caller)
	}
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(caller))
	defer cancel(nil)
	defer context.AfterFunc(caller, func() { time.AfterFunc(grace, func() { cancel(context.Cause(caller)) }) })()
	// The space ends a list of completions, or a backslash, either of which would take the Enter.
	if pasted, err := p.paste(ctx, view, s.prompt+" "); err != nil || !pasted {
		return draft, err
	}
	return "", s.submit(ctx, agent, p)
}

// checkAlive now and then makes sure that the agent has not been killed, after which it reports nothing more.
func (s *sender) checkAlive(ctx context.Context, agent record.Agent) error {
	const every = 3 * time.Second
	if time.Since(s.checked) < every {
		return nil
	}
	s.checked = time.Now()
	if agent.Pane != "" {
		_, err := pane{box: s.box, agent: agent.Name, id: agent.Pane}.look(ctx)
		return err
	}
	session, err := ReadSession(ctx, s.box)
	return errors.Join(err, fault.OnlyIf(err == nil && session.State == CommandKilled, noAgent(s.box)))
}

// submit presses Enter once the input box holds the paste, and has stopped changing. It does so again if
// the box stays as it is, since an agent takes an Enter that comes too soon for a part of the paste.
func (s *sender) submit(ctx context.Context, before record.Agent, p pane) error {
	const again = 3 * time.Second
	var last paneView
	var due time.Time
	// Once an Enter has emptied the box, any draft there is somebody else's.
	pressed, emptied := false, false
	return s.awaitTaken(ctx, before, func() error {
		view, err := p.look(ctx)
		emptied = emptied || pressed && view.input == agents.InputEmpty
		if err != nil || view.input != agents.InputDraft || view != last {
			last, due = view, time.Now().Add(settleTime)
			return err
		}
		if emptied || time.Now().Before(due) {
			return nil
		}
		pressed, due = true, time.Now().Add(again)
		return p.pressEnter(ctx, view)
	})
}
