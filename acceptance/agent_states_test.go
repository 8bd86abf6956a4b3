//go:build acceptance

package acceptance

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// A scriptedModel obeys the last word such as run-1 in a request. hold-N waits until release is closed, and hang-N
// until the agent gives up. run-N has the agent run a command that waits for the file ~/go, ask-N puts a question, and
// fail-N is an error. The others, and say-N, end with "Done with WORD.".
type scriptedModel struct {
	shellTool, commandField string
	release                 chan struct{}

	mu       sync.Mutex
	requests []string
}

const waitingCommand = "sh -c 'until test -e ~/go; do sleep 0.1; done'"

func (m *scriptedModel) answer(ctx context.Context, request string) modelReply {
	words := regexp.MustCompile(`\b(hold|hang|run|ask|fail|say)-\d+\b`).FindAllStringSubmatch(request, -1)
	// Agents also ask for such things as a title, and offer no tool then.
	if len(words) == 0 || !strings.Contains(request, m.shellTool) {
		return modelReply{text: "A title"}
	}
	m.mu.Lock()
	m.requests = append(m.requests, request)
	m.mu.Unlock()
	word, verb := words[len(words)-1][0], words[len(words)-1][1]
	switch call := "call_" + strings.ReplaceAll(word, "-", ""); {
	case strings.Contains(request, call):
	case verb == "hold":
		select {
		case <-m.release:
		case <-ctx.Done():
		}
	case verb == "hang":
		<-ctx.Done()
	case verb == "run":
		return modelReply{tool: m.shellTool, call: call, input: fmt.Sprintf(`{%q:%q}`, m.commandField, waitingCommand)}
	case verb == "ask":
		return modelReply{tool: "AskUserQuestion", call: call, input: `{"questions":[{"question":"Tabs or spaces?",` +
			`"header":"Style","multiSelect":false,"options":[{"label":"Tabs","description":"Wide"},` +
			`{"label":"Spaces","description":"Even"}]}]}`}
	case verb == "fail":
		return modelReply{failure: "the model is out of order"}
	}
	return modelReply{text: "Done with " + word + "."}
}

// saw returns the latest request of a turn that holds some text, or "".
func (m *scriptedModel) saw(text string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, request := range slices.Backward(m.requests) {
		if strings.Contains(request, text) {
			return request
		}
	}
	return ""
}

// A realAgent is an agent with the command that opens it, and the names that it has for things.
type realAgent struct {
	name, command, shellTool, commandField string
	// inputBox is on the screen once no wizard, trust or login prompt is left.
	inputBox string
	// tellsErrors says that an error of its provider's reaches a hook.
	tellsErrors bool
}

var realAgents = []realAgent{
	{"claude", "claude --permission-mode default", "Bash", "command", "❯", true},
	{"codex", "codex", "exec_command", "cmd", "· /workspace", false},
	{"gemini", "gemini --model gemini-2.5-flash", "run_shell_command", "command", "Type your message", false},
	{"opencode", "/opt/tools/bin/opencode --model anthropic/claude-sonnet-4-5", "bash", "command", "Ask anything",
		true},
}

// open makes the sandbox "box", in whose session the agent talks to a scripted model and asks before a command.
func (a realAgent) open(w *world) *scriptedModel {
	model := &scriptedModel{shellTool: a.shellTool, commandField: a.commandField, release: make(chan struct{})}
	w.serveHosts(standIn(model.answer), "  deny: [chatgpt.com, 'group:opencode', 'group:registries']",
		"api.anthropic.com", "api.openai.com", "generativelanguage.googleapis.com")
	for _, variable := range []string{"ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"} {
		w.setenv(variable, "real-value-of-"+variable)
	}
	w.write("home/.codex/rules/default.rules", `prefix_rule(pattern=["sh"], decision="prompt")`)
	w.write("home/.config/opencode/opencode.json", `{"permission": {"bash": "ask"}}`)
	// The user's own hook runs beside foundry's.
	const own = `{"hooks": {%q: [{"hooks": [{"type": "command", "command": "touch ~/own-hook"}]}]}}`
	w.write("home/.claude/settings.json", fmt.Sprintf(own, "Stop"))
	w.write("home/.gemini/settings.json", fmt.Sprintf(own, "AfterAgent"))
	args := []string{"new", w.repo("app"), "--name", "box", w.toolMount(a.name), "--"}
	w.foundry(append(args, strings.Fields(a.command)...)...)
	return model
}

func TestRealAgentsReportTheirStates(t *testing.T) {
	for _, a := range realAgents {
		t.Run(a.name, func(t *testing.T) {
			w := newWorld(t)
			model := a.open(w)
			followUp := func(text string) { w.foundry("send", "box", text) }

			w.equal("the name", w.awaitAgent("box", "idle", "").Name, a.name)
			screen := w.screen("box")
			asks := regexp.MustCompile(`(?i)trust|login|sign in`).MatchString(screen)
			if asks || !strings.Contains(screen, a.inputBox) {
				t.Errorf("it is idle, but not ready:\n%s", screen)
			}

			followUp("hold-1")
			w.eventually("the request", func() bool { return model.saw("hold-1") != "" })
			w.equal("the state while the model thinks", w.agentOf("box").State, "working")
			close(model.release)
			w.awaitAgent("box", "idle", "Done with hold-1.")
			if a.name == "claude" || a.name == "gemini" {
				w.sh("box", "test -e ~/own-hook")
			}

			followUp("run-2")
			w.awaitAgent("box", "waiting", "test -e ~/go")
			w.eventually("the answer", func() bool {
				// A dialog may ignore the keys of its first moment.
				w.press("box", "Enter")
				return w.agentOf("box").State == "working"
			})
			w.sh("box", "touch ~/go")
			w.awaitAgent("box", "idle", "Done with run-2.")

			if a.name == "claude" {
				followUp("ask-3")
				w.awaitAgent("box", "waiting", "Tabs or spaces?")
				w.press("box", "Escape")
				w.awaitAgent("box", "idle", "")
			}

			followUp("fail-4")
			w.eventually("the request", func() bool { return model.saw("fail-4") != "" })
			if failed := w.awaitAgent("box", "idle", ""); a.tellsErrors {
				w.contains("the message after an error", failed.Message, "out of order")
			}

			followUp("hang-5")
			w.eventually("the request", func() bool { return model.saw("hang-5") != "" })
			w.eventually("the interrupt", func() bool {
				// OpenCode wants the key twice within seconds. To the others, a second one would open a menu.
				w.press("box", "Escape")
				return a.name != "opencode" || w.agentOf("box").State == "idle"
			})
			w.equal("the message after an interrupt", w.awaitAgent("box", "idle", "").Message, "")
			w.contains("its screen", w.foundry("peek", "box"), "hang-5")
			log := w.foundry("logs", "box")
			for _, answer := range []string{"Done with hold-1.", "Done with run-2."} {
				// OpenCode's side bar has an answer too, as the title.
				if len(regexp.MustCompile(`(?m)^.{0,9}`+answer).FindAllString(log, -1)) != 1 ||
					strings.Contains(log, `\x1b`) {
					t.Errorf("want %q once, and no codes, in:\n%s", answer, log)
				}
			}
			w.lacks("what it asks for", w.foundry("approvals", "--json"), `"unlisted"`)

			w.foundry("stop", "box")
			followUp("!say-6\n" + strings.Repeat("more\n", 1000) + " say-7")
			w.awaitAgent("box", "idle", "Done with say-7.")
			w.contains("the request after a stop", model.saw("say-7"), "Done with hold-1.",
				"!say-6"+strings.Repeat(`\nmore`, 1000)+`\n say-7`)
		})
	}
}

func TestTheStateIsThatOfTheSession(t *testing.T) {
	withBothRoots(t, func(w *world) {
		const fake = "/opt/fake/claude"
		w.foundry("new", w.repo("app"), "--name", "box", w.fakeAgent(), "--",
			"sh", "-c", "until test -e ~/go; do sleep 0.1; done; exit 3")
		w.equal("another command", fmt.Sprint(w.agentOf("box").Name, " ", w.agentOf("box").State), "sh working")
		w.sh("box", fake+" -p 'by exec'; touch ~/go")
		ended := w.awaitAgent("box", "exited", "")
		if ended.ExitCode == nil || *ended.ExitCode != 3 || ended.Name != "sh" {
			w.t.Errorf("after the command: %+v", ended)
		}
		w.contains("the list", w.foundry("list"), "exited(3)")

		w.press("box", fake+` "sh: `+fake+` -p nested; rm ~/go; until test -e ~/go; do sleep 0.1; done"`, "Enter")
		w.eventually("the nested agent", func() bool { return w.sh("box", "test -e ~/go || echo done") == "done" })
		if outer := w.agentOf("box"); outer.Name != "claude" || outer.State != "working" || outer.Message != "" {
			w.t.Errorf("after a nested agent: %+v", outer)
		}
		w.sh("box", "touch ~/go")
		w.awaitAgent("box", "idle", "Done: sh:")

		w.press("box", "ask: \x1b]0;Sure?", "Enter")
		w.awaitAgent("box", "waiting", "Sure?")
		shown := w.foundry("list") + w.foundry("status", "box")
		w.contains("list and status", shown, "waiting ", `\x1b]0;Sure?`, "claude has been waiting for")
		w.lacks("list and status", shown, "\x1b")

		w.sh("box", "kill -9 $(pgrep -f '^python3 "+fake+"')")
		if killed := w.awaitAgent("box", "exited", ""); killed.Name != "claude" || killed.ExitCode != nil {
			w.t.Errorf("after a kill: %+v", killed)
		}

		w.foundry("new", w.repo("other"), "--name", "plain", "--", "sh", "-c", "touch ~/begun; sleep 600")
		w.sh("plain", "until test -e ~/begun; do sleep 0.1; done; tmux -L foundry kill-server")
		if gone := w.awaitAgent("plain", "exited", ""); gone.ExitCode != nil {
			w.t.Errorf("after the end of tmux: %+v", gone)
		}
	})
}
