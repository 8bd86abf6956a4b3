package guest

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// Agents are the programs that report their state.
var Agents = []string{"claude", "codex", "gemini", "opencode"}

const (
	// Hook is the name under which the guest is the agents' hook. Its argument is the agent's name.
	Hook = "foundry-hook"
	// WatchArgument follows MainArgument, and makes the guest watch the agent that has been reported.
	WatchArgument = "watch"
	// AgentReportFile holds the AgentReport, from the top of the sandbox's home. It is a stored format.
	AgentReportFile = ".foundry/agent.json"
	// MaxAgentReport bounds that file, in bytes.
	MaxAgentReport = 64 << 10
	// MaxAgentText bounds each text in that file, in bytes.
	MaxAgentText = 2000
	// BootFile is in /foundry/etc, and gets a new random text each time that foundry starts the container.
	BootFile = "boot"
)

// AgentState says what an agent is doing.
type AgentState string

// The states that a report can have.
const (
	AgentWorking AgentState = "working"
	AgentWaiting AgentState = "waiting"
	AgentIdle    AgentState = "idle"
	AgentExited  AgentState = "exited"
)

// AgentReport is what the sandbox says of the agent in its session. Any program there can write it.
type AgentReport struct {
	Name  string     `json:"name"`
	State AgentState `json:"state"`
	Since time.Time  `json:"since"`
	// Message is how the last turn ended, and Failed says that it names an error. Question is what a dialog asks.
	Message  string `json:"message,omitempty"`
	Failed   bool   `json:"failed,omitempty"`
	Question string `json:"question,omitempty"`
	// Conversation is the last one that took a prompt, and Task its first prompt.
	Conversation string `json:"conversation,omitempty"`
	Task         string `json:"task,omitempty"`
	// Prompts counts those that agents have taken in this sandbox.
	Prompts int `json:"prompts"`

	// Boot is the text of BootFile. With another, the report is of an agent that has ended with its container.
	Boot string `json:"boot"`
	Pane string `json:"pane,omitempty"`
	// Headless is an agent that takes one prompt and exits.
	Headless bool `json:"headless,omitempty"`
	// OfCommand says that the sandbox's own command is the agent, or started it.
	OfCommand bool `json:"of_command,omitempty"`
	// Suspended is an agent that a signal has stopped, as Ctrl-Z does.
	Suspended bool `json:"suspended,omitempty"`

	// Notes are what the hook and the watcher tell each other.
	Notes agentNotes `json:"notes,omitzero"`
}

type agentNotes struct {
	Agent   procID `json:"agent"`
	Watcher procID `json:"watcher"`
	// Hooked says that a hook has come. Until then, Agent may be a script that starts the true one.
	Hooked bool `json:"hooked,omitempty"`
	// PromptDue says that the command line has a prompt, which the agent has yet to take.
	PromptDue bool `json:"prompt_due,omitempty"`
	// Opening says that it has been neither prompted nor ready yet.
	Opening bool `json:"opening,omitempty"`
	// Next is the state that a hook has announced. Hooks run before the agent gets there, and one of the user's may
	// still turn it away, so the watcher enters that state once the agent shows no other.
	Next AgentState `json:"next,omitempty"`
}

// procID tells a process from a later one with its pid.
type procID struct {
	PID     int    `json:"pid"`
	Started string `json:"started"`
}

// isConversation accepts "", and an id that no program takes for a flag or a path.
func isConversation(id string) bool {
	const longest = 128
	const allowed = "-_0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	return len(id) <= longest && !strings.HasPrefix(id, "-") && strings.Trim(id, allowed) == ""
}

// isPane accepts "", and a pane's id in tmux.
func isPane(id string) bool {
	number, marked := strings.CutPrefix(id, "%")
	_, err := strconv.ParseUint(number, 10, 32)
	return id == "" || marked && err == nil
}

// Valid reports whether the words that may go on a command line are what they should be.
func (r AgentReport) Valid() bool {
	return slices.Contains(Agents, r.Name) && isConversation(r.Conversation) && isPane(r.Pane) &&
		slices.Contains([]AgentState{AgentWorking, AgentWaiting, AgentIdle, AgentExited}, r.State)
}

// AbridgeAgentText cuts a text to MaxAgentText, between two characters.
func AbridgeAgentText(text string) string {
	const ellipsis = "…"
	if text = strings.TrimSpace(text); len(text) <= MaxAgentText {
		return text
	}
	return strings.ToValidUTF8(text[:MaxAgentText-len(ellipsis)], "") + ellipsis
}
