package notify

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"foundry/internal/approvals"
	"foundry/internal/record"
)

// Kind says what has happened.
type Kind string

// The kinds of event.
const (
	Waiting  Kind = "waiting"
	Finished Kind = "finished"
	Failed   Kind = "failed"
	Approval Kind = "approval"
)

// Event is what the user's command reads. Its JSON is a contract.
type Event struct {
	Kind    Kind      `json:"event"`
	Time    time.Time `json:"time"`
	Sandbox string    `json:"sandbox"`
	Repo    string    `json:"repo"`
	Branch  string    `json:"branch"`
	// Title holds nothing that the sandbox chose. Message does, as one short line without control characters.
	Title   string       `json:"title"`
	Message string       `json:"message"`
	Agent   record.Agent `json:"agent"`
	// Approval is set for that kind only.
	Approval *approvals.Item `json:"approval,omitempty"`
}

// reading is a sandbox at one moment, with its open questions.
type reading struct {
	record.Info
	questions []approvals.Item
	// inTurn tells an agent that is at a task from one that is only starting, which is working too.
	inTurn bool
}

func (r reading) isInTurn(before reading) bool {
	now := r.Agent
	woken := before.Agent.State == record.AgentIdle && now.State == record.AgentWorking && now.PID == before.Agent.PID
	return now.PID != 0 && now.State != record.AgentIdle &&
		(before.inTurn || woken || now.Prompts != before.Agent.Prompts)
}

// before guesses the reading that came before a first one, from what of it is older than since.
func (r reading) before(since time.Time) (old reading) {
	if r.Agent.Since.Before(since) {
		old.Agent, old.inTurn = r.Agent, r.isInTurn(reading{})
	}
	for _, item := range r.questions {
		if item.Last.Before(since) {
			old.questions = append(old.questions, item)
		}
	}
	return old
}

func (r reading) event(kind Kind, title, message string) *Event {
	return &Event{
		Kind: kind, Time: time.Now().UTC().Truncate(time.Millisecond), Sandbox: r.Name, Repo: r.Repo, Branch: r.Branch,
		Title: r.Name + " " + title, Message: oneLine(message), Agent: r.Agent,
	}
}

// agentEvent returns what the agent has come to since an earlier reading, or nil. An agent can go through a whole
// turn between two readings, so the same state twice may still be news.
func (r reading) agentEvent(earlier reading) *Event {
	now, before := r.Agent, earlier.Agent
	sameTurn := now.Prompts == before.Prompts
	if now.State == before.State && now.Since.Equal(before.Since) && sameTurn {
		return nil
	}
	turnEnded := !sameTurn || earlier.inTurn
	switch {
	case now.State == record.AgentWaiting:
		return r.event(Waiting, "is waiting for you", now.Message)
	case now.State == record.AgentIdle && turnEnded && now.Failed:
		return r.event(Failed, "has failed", now.Message)
	case now.State == record.AgentIdle && turnEnded:
		return r.event(Finished, "has finished", now.Message)
	case now.State != record.AgentExited, now.ExitCode == nil: // it was stopped, or closed by hand
		return nil
	case *now.ExitCode != 0:
		return r.event(Failed, "has failed", fmt.Sprintf("Exit code %d. %s", *now.ExitCode, now.Message))
	case before.State == record.AgentIdle && sameTurn: // that it had finished is known
		return nil
	}
	return r.event(Finished, "has finished", cmp.Or(now.Message, "Exit code 0."))
}

// approvalEvent returns the first question that is new since an earlier reading, or nil. A request that was held and
// is now refused is still the same question.
func (r reading) approvalEvent(before []approvals.Item) *Event {
	for _, item := range r.questions {
		known := func(old approvals.Item) bool { return old.ID == item.ID && (old.Waiting || !item.Waiting) }
		if slices.ContainsFunc(before, known) {
			continue
		}
		message := "It wants to " + item.Question.Action()
		if item.Kind == approvals.KindCommand {
			message += ": " + item.Subject
		}
		event := r.event(Approval, "needs your approval", message)
		event.Approval = &item
		return event
	}
	return nil
}

// outdates reports whether an event that has yet to be sent would call the user for nothing.
func (r reading) outdates(event Event) bool {
	if event.Kind == Approval {
		return len(r.questions) == 0
	}
	return r.Agent.State == record.AgentWorking || event.Kind == Waiting && r.Agent.State != record.AgentWaiting
}
