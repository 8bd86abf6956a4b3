package guest

import (
	"encoding/json"
	"strings"
	"unicode"
)

// claudeSign reads the file that Claude Code keeps for each of its processes, and that `claude agents` lists.
func claudeSign(text string) sign {
	var session struct {
		Status     string `json:"status"`
		WaitingFor string `json:"waitingFor"`
	}
	if json.Unmarshal([]byte(text), &session) != nil {
		return sign{}
	}
	// With "shell" it takes prompts, while a command such as a server runs in the background.
	states := map[string]AgentState{
		"busy": AgentWorking, "waiting": AgentWaiting, "idle": AgentIdle, "shell": AgentIdle,
	}
	return sign{states[session.Status], session.WaitingFor}
}

// titleSign reads the window title of Codex or Gemini CLI.
func titleSign(agent, title string) sign {
	if agent == "codex" {
		// A spinner or a mark comes first.
		title = strings.TrimLeftFunc(title, func(c rune) bool { return !unicode.IsLetter(c) })
	}
	starts := map[string]map[string]AgentState{
		"codex": {
			"Ready": AgentIdle, "Action Required": AgentWaiting,
			"Starting": AgentWorking, "Working": AgentWorking, "Thinking": AgentWorking, "Waiting": AgentWorking,
		},
		"gemini": {"◇": AgentIdle, "✋": AgentWaiting, "✦": AgentWorking, "⏲": AgentWorking},
	}
	for start, state := range starts[agent] {
		if strings.HasPrefix(title, start) {
			return sign{state: state}
		}
	}
	return sign{}
}

// menuSign is waiting if the screen has a choice after mark, and else otherwise.
func menuSign(screen, mark string, otherwise sign) sign {
	_, rest, found := strings.Cut(screen, mark)
	if !found {
		return otherwise
	}
	choice, _, _ := strings.Cut(rest, "\n")
	return sign{AgentWaiting, "It asks before it starts: " + strings.Trim(choice, "│ ") + "?"}
}
