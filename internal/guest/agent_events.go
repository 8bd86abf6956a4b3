package guest

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"
)

// hookEvent is what an agent gives its hook. OpenCode's plugin speaks as Claude Code does.
type hookEvent struct {
	Name         string `json:"hook_event_name"`
	Conversation string `json:"session_id"`
	// Subagent is set in the events of an agent that the session's own has started.
	Subagent string `json:"agent_id"`
	Prompt   string `json:"prompt"`
	// Gemini CLI has its answer in Response, and the others in Answer.
	Answer   string `json:"last_assistant_message"`
	Response string `json:"prompt_response"`
	// Message and Details are a notification's, and the others are a dialog's about a tool.
	Message string          `json:"message"`
	Details json.RawMessage `json:"details"`
	Tool    string          `json:"tool_name"`
	Input   json.RawMessage `json:"tool_input"`
}

// question says in a line what a dialog is about.
func (e hookEvent) question() string {
	var about struct {
		Command     string `json:"command"`
		File        string `json:"file_path"`
		URL         string `json:"url"`
		Description string `json:"description"`
		Questions   []struct {
			Question string `json:"question"`
		} `json:"questions"`
	}
	// Each tool has fields of its own, and those that fit are read whatever the others are.
	_, _ = json.Unmarshal(e.Input, &about), json.Unmarshal(e.Details, &about)
	subject := cmp.Or(about.Command, about.File, about.URL, about.Description)
	switch {
	case len(about.Questions) > 0:
		return about.Questions[0].Question
	case e.Tool == "" && subject == "":
		return e.Message
	}
	return strings.TrimSuffix("Allow "+cmp.Or(e.Tool, "this")+"? "+subject, " ")
}

// apply brings the report up to date with an event of its agent's.
func (r *AgentReport) apply(e hookEvent, now time.Time) {
	switch e.Name {
	case "SessionStart":
		// It also comes in the middle of a turn, after the conversation has been compacted.
		if r.Notes.Opening && !r.Notes.PromptDue {
			r.Notes.Next = AgentIdle
		}
	case "UserPromptSubmit", "BeforeAgent":
		if e.Subagent != "" {
			break
		}
		if isConversation(e.Conversation) && e.Conversation != r.Conversation || r.Task == "" {
			r.Task = AbridgeAgentText(e.Prompt)
		}
		if isConversation(e.Conversation) {
			r.Conversation = e.Conversation
		}
		r.Prompts++
		r.Message, r.Failed, r.Question = "", false, ""
		r.Notes.Opening, r.Notes.PromptDue, r.Notes.Next = false, false, ""
		r.enter(AgentWorking, now)
	case "PermissionRequest", "Notification", "Elicitation":
		r.Question, r.Notes.Next = AbridgeAgentText(e.question()), AgentWaiting
	case "Resume": // The plugin's own: a dialog is answered, or work goes on without a prompt.
		r.Question, r.Notes.Next = "", ""
		r.enter(AgentWorking, now)
	case "Stop", "AfterAgent", "StopFailure":
		if e.Subagent == "" {
			r.Message, r.Failed = AbridgeAgentText(cmp.Or(e.Answer, e.Response)), e.Name == "StopFailure"
			r.Question, r.Notes.Next = "", AgentIdle
		}
	}
	r.Notes.Hooked = true
}

// enter changes the state. An agent that is headless asks nobody, and is about to exit once its turn is over.
func (r *AgentReport) enter(state AgentState, now time.Time) {
	if r.Headless && state != AgentExited {
		state = AgentWorking
	}
	if r.State != state {
		r.State, r.Since = state, now.UTC()
	}
}

// sign is the state that an agent shows by other means than its hooks. It is zero if the agent shows none.
type sign struct {
	state AgentState
	// detail says what it waits for, more vaguely than a hook does.
	detail string
}

// How long a sign must contradict the hooks to be believed. A hook may run a moment before the screen changes.
const (
	signDelay = 300 * time.Millisecond
	idleDelay = 700 * time.Millisecond
	// promptDelay is how long an agent that looks idle gets to take the prompt on its command line.
	promptDelay = 10 * time.Second
)

// observe corrects the report by a sign that the agent has shown for so long, with no hook between. No hook tells of an
// answer to a dialog, of an interrupt, or of another hook that keeps a turn from ending.
func (r *AgentReport) observe(shown sign, lasted time.Duration, now time.Time) {
	next, delay := shown.state, signDelay
	switch {
	case r.Notes.Next != "" && (next == "" || next == r.Notes.Next):
		next, delay = r.Notes.Next, 0
	case next == "" || next == r.State:
		return
	case next == AgentIdle && r.Notes.PromptDue:
		delay = promptDelay
	case next == AgentIdle:
		delay = idleDelay
	}
	if lasted < delay {
		return
	}
	switch r.enter(next, now); next {
	case AgentWaiting:
		r.Question = cmp.Or(r.Question, AbridgeAgentText(shown.detail))
	case AgentIdle:
		r.Question, r.Notes.Opening, r.Notes.PromptDue, r.Notes.Next = "", false, false, ""
	}
	if r.Notes.Next == next {
		r.Notes.Next = ""
	}
}
