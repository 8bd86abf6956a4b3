package record

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"time"

	"foundry/internal/guest"
	"foundry/internal/safefs"
)

// AgentState says what the agent in a sandbox's session is doing.
type AgentState string

// The states. A command that is no agent is working until it has exited, and so is an agent that is still starting.
const (
	AgentWorking            = AgentState(guest.AgentWorking)
	AgentWaiting            = AgentState(guest.AgentWaiting) // it asks a person, in a dialog
	AgentIdle               = AgentState(guest.AgentIdle)    // it is ready for a prompt
	AgentExited             = AgentState(guest.AgentExited)
	AgentNone    AgentState = "none"
)

// NeedsAttention reports whether nothing more happens until a person acts.
func (s AgentState) NeedsAttention() bool {
	return s == AgentWaiting || s == AgentIdle || s == AgentExited
}

// Agent is what runs in a sandbox's session: its own command, or an agent that was started there by hand.
// It is the sandbox's word, so it must grant nothing, and its texts must be escaped. Its JSON is a contract.
type Agent struct {
	// Name is one of guest.Agents, or else the name of the command's program.
	Name  string     `json:"name"`
	State AgentState `json:"state"`
	Since time.Time  `json:"since"`
	// Message is what a waiting agent asks, or else how its last turn ended. It may have several lines.
	Message string `json:"message"`
	// ExitCode is known only of the sandbox's own command, and only if that wasn't ended with the sandbox.
	ExitCode *int `json:"exit_code"`

	// Failed says that the last turn ended with an error, which Message names.
	Failed bool `json:"-"`
	// Conversation is the id that the agent resumes by, and Pane its tmux pane. Each is "" or safe as an argument.
	Conversation string `json:"-"`
	Pane         string `json:"-"`
	// Task is the conversation's first prompt. Prompts rises with each that an agent takes, also across restarts.
	Task    string `json:"-"`
	Prompts int    `json:"-"`
	// PID is the agent's process in the sandbox while it is open. A Node that started it may be its parent.
	PID int `json:"-"`
	// Headless is an agent that takes one prompt and exits, as `claude -p` does. It is never idle.
	Headless bool `json:"-"`
	// Interrupted is an agent that was still open when its container ended. Its State is AgentExited.
	Interrupted bool `json:"-"`
}

// MarkBoot makes all that has been reported so far a thing of the past. It is called before the container starts.
func MarkBoot(box *Sandbox) error {
	return safefs.Dir(box.Path(EtcFolder)).WriteFile(guest.BootFile, []byte(rand.Text()), 0o644)
}

// ReadAgent reads a few small files, and so is cheap enough to poll. running says whether the container runs.
func ReadAgent(box *Sandbox, running bool) (Agent, error) {
	command, unread := ReadCommand(box)
	f := agentFiles{command: command}
	boot, booted, unbooted := readWithTime(safefs.Dir(box.Path(EtcFolder)), guest.BootFile, 64)
	if err := errors.Join(unread, safefs.IgnoreMissing(unbooted)); err != nil {
		return noAgent(box.CreatedAt), err
	}
	// The sandbox writes this file. Anything but a report in it is no report.
	text, written, unreadable := readWithTime(SessionDir(box), guest.AgentReportFile, guest.MaxAgentReport)
	if f.written = written; unreadable != nil || json.Unmarshal(text, &f.report) != nil || !f.report.Valid() {
		f.report = guest.AgentReport{}
	}
	if f.cutOff, f.stale = booted, f.report.Boot != string(boot); !running {
		f.cutOff, f.stale, f.stopped = ModifiedAfter(booted, box.Path(StateFile)), true, true
	}
	agent := f.agent()
	if now := time.Now(); agent.Since.After(now) {
		agent.Since = now
	}
	if agent.Since.Before(box.CreatedAt) {
		agent.Since = box.CreatedAt
	}
	agent.Since = agent.Since.UTC().Truncate(time.Millisecond)
	return agent, nil
}

func noAgent(since time.Time) Agent {
	return Agent{State: AgentNone, Since: since.Truncate(time.Millisecond)}
}

// agentFiles is what the files say.
type agentFiles struct {
	command Command
	// report, which may be zero, was written at that time. It is stale if its container has ended since.
	report  guest.AgentReport
	written time.Time
	stale   bool
	// cutOff is about when the container last ended, and stopped says that it hasn't started again.
	cutOff  time.Time
	stopped bool
}

// agent tells of the reported agent while that is open, and otherwise of whichever came last, it or the command.
func (f agentFiles) agent() Agent {
	c, r := f.command, f.report
	reported := Agent{
		Name: r.Name, State: AgentState(r.State), Since: r.Since, Failed: r.Failed,
		Message: guest.AbridgeAgentText(r.Message), Task: guest.AbridgeAgentText(r.Task), Prompts: r.Prompts,
		Conversation: r.Conversation, Pane: r.Pane, Headless: r.Headless,
	}
	if r.Since.After(f.written) {
		reported.Since = f.written
	}
	hasReport, exited := r.Name != "", c.ExitCode != nil
	// A command that began after a report is not what the report is about.
	current := hasReport && !f.written.Before(c.Begun)
	open := hasReport && r.State != guest.AgentExited && (!r.OfCommand || current && !exited)
	other := Agent{Name: c.Name, Prompts: r.Prompts}
	if current || r.Name == c.Name {
		other.Conversation, other.Task = r.Conversation, reported.Task
	}
	switch {
	case open && !f.stale:
		if reported.PID = r.Notes.Agent.PID; r.Suspended {
			reported.State, reported.Message = AgentWaiting, "It is suspended. `fg` in its shell resumes it."
		} else if r.State == guest.AgentWaiting {
			reported.Message = guest.AbridgeAgentText(r.Question)
		}
		return reported
	case !c.Begun.IsZero() && !exited && c.HungUp.IsZero() && !f.stopped && !c.Begun.Before(f.cutOff):
		other.State, other.Since = AgentWorking, c.Begun
		return other
	case open && current:
		reported.State, reported.Since, reported.Interrupted = AgentExited, f.cutOff, true
		return reported
	case exited && current && r.OfCommand:
		reported.State, reported.Since, reported.ExitCode = AgentExited, c.Ended, c.ExitCode
		return reported
	case current && !f.written.Before(c.Ended):
		return reported
	case exited:
		other.State, other.Since, other.ExitCode = AgentExited, c.Ended, c.ExitCode
		return other
	case !c.Begun.IsZero():
		other.State, other.Since = AgentExited, cmp.Or(c.HungUp, f.cutOff)
		return other
	}
	return Agent{State: AgentNone}
}
