package guest

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// An agentRig is a reporter and a watcher with a clock of their own, and a process that stands for the agent.
type agentRig struct {
	*testing.T
	watcher
	agent *exec.Cmd
	from  lineage
	sign  sign
	now   time.Time
}

var sessionProgram = ancestor{args: []string{"/foundry/relay", MainArgument, SessionArgument}}

func newAgentRig(t *testing.T, commandLine string) *agentRig {
	r := &agentRig{T: t, agent: exec.Command("sleep", "60"), now: time.Now()}
	if err := r.agent.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = r.agent.Process.Kill(), r.agent.Wait() })
	r.from = lineage{{statOf(r.agent.Process.Pid).procID, strings.Fields(commandLine)}, sessionProgram}
	r.self, r.look = statOf(os.Getpid()).procID, func(AgentReport) sign { return r.sign }
	r.file, r.watch = filepath.Join(t.TempDir(), AgentReportFile), func() (procID, error) { return r.self, nil }
	return r
}

func (r *agentRig) hook(from lineage, text string) {
	var event hookEvent
	err := json.Unmarshal([]byte(text), &event)
	if err == nil {
		err = r.take("claude", from, event)
	}
	if err != nil {
		r.Error(err)
	}
}

// play takes the names of hooks, states that the agent is to show, and dots, each of which is a look of the watcher's.
func (r *agentRig) play(steps string) string {
	for step := range strings.FieldsSeq(steps) {
		switch {
		case step[0] == '.':
			for range step {
				r.now = r.now.Add(lookEvery)
				if _, err := r.step(r.now); err != nil {
					r.Fatal(err)
				}
			}
		case step[0] >= 'a':
			r.sign = sign{AgentState(step), "a dialog"}
		default:
			r.hook(r.from, `{"hook_event_name": "`+step+`", "session_id": "c1", "prompt": "task",
				"last_assistant_message": "said", "tool_name": "Bash", "tool_input": {"command": "make"}}`)
		}
	}
	report := r.read()
	return strings.Join(strings.Fields(fmt.Sprint(report.State, " ", report.Message, " ", report.Question)), " ")
}

func TestHooksAndSignsMakeTheState(t *testing.T) {
	const turn = "SessionStart UserPromptSubmit working . "
	for _, c := range [][3]string{
		{"claude", "SessionStart .", "idle"},
		{"claude", "SessionStart waiting ..", "waiting a dialog"},
		{"claude fix", "SessionStart idle ..........", "working"},
		{"claude fix", "SessionStart idle " + strings.Repeat(".", 31), "idle"},
		{"claude", turn + "SessionStart ...", "working"},
		{"claude", turn + "Stop idle .", "idle said"},
		{"claude", turn + "Stop ....", "working said"}, // another hook has blocked the stop
		{"claude", "UserPromptSubmit StopFailure .", "idle said"},
		{"claude", "SessionStart idle . UserPromptSubmit ..", "working"}, // the screen lags
		{"claude", turn + "idle ...", "idle"},                            // an interrupt
		{"claude", turn + "PermissionRequest waiting .", "waiting Allow Bash? make"},
		{"claude", "UserPromptSubmit PermissionRequest .", "waiting Allow Bash? make"},
		{"claude", turn + "PermissionRequest ... Stop", "working said"}, // another hook has answered
		{"claude", turn + "PermissionRequest waiting ... working ..", "working"},
		{"claude", turn + "PermissionRequest waiting ... idle ...", "idle"},
		{"claude", turn + "PermissionRequest ... waiting ..", "waiting Allow Bash? make"},
		{"claude", "UserPromptSubmit PermissionRequest .... Resume", "working"},
		{"claude -p fix", "SessionStart . UserPromptSubmit PermissionRequest Stop ...", "working said"},
	} {
		if got := newAgentRig(t, c[0]).play(c[1]); got != c[2] {
			t.Errorf("%s: %s: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestOnlyTheSessionsAgentIsReported(t *testing.T) {
	r := newAgentRig(t, "claude")
	const prompt = `{"hook_event_name": "UserPromptSubmit", "session_id": "other", "prompt": "more"}`
	other := ancestor{r.self, []string{"claude"}}
	if r.hook(lineage{other, {args: []string{"tmux", "-L", "mine"}}}, prompt); r.read().Name != "" {
		t.Errorf("an agent outside the session is reported: %+v", r.read())
	}
	r.play("UserPromptSubmit Stop .")
	before := r.read()
	r.hook(append(lineage{other}, r.from...), prompt)
	r.hook(r.from, `{"hook_event_name": "UserPromptSubmit", "session_id": "sub", "agent_id": "a1"}`)
	if r.read() != before || before.Prompts != 1 || before.Conversation != "c1" || before.Task != "task" {
		t.Errorf("nested agents have changed %+v to %+v", before, r.read())
	}

	for _, want := range []struct {
		syscall.Signal
		is func(AgentReport) bool
	}{
		{syscall.SIGSTOP, func(now AgentReport) bool { return now.Suspended }},
		{syscall.SIGKILL, func(now AgentReport) bool { return now.State == AgentExited && !now.Suspended }},
	} {
		if err := r.agent.Process.Signal(want.Signal); err != nil {
			t.Fatal(err)
		}
		for deadline := time.Now().Add(10 * time.Second); !want.is(r.read()); r.play(".") {
			if time.Now().After(deadline) {
				t.Fatalf("%v: %+v", want.Signal, r.read())
			}
		}
	}

	byHand := lineage{other, {args: []string{"tmux", "-u", "-L", "foundry", "new-session"}}}
	r.hook(byHand, `{"hook_event_name": "SessionStart", "session_id": "unused"}`)
	if next := r.read(); next.State != AgentWorking || next.OfCommand || next.Conversation != "c1" {
		t.Errorf("the next agent: %+v", next)
	}
	var hooks sync.WaitGroup
	for range 5 {
		hooks.Go(func() { r.hook(byHand, prompt) })
	}
	if hooks.Wait(); r.read().Prompts != 6 || r.read().Task != "more" {
		t.Errorf("after five prompts at once: %+v", r.read())
	}
}

func TestSignsAreRead(t *testing.T) {
	menu := menuSign("│ How?     │\n│ ● 1. Sign in   │\n│   2. Use a key │\n", "● 1. ", sign{})
	want := sign{AgentWaiting, "It asks before it starts: Sign in?"}
	if menu != want || menuSign("v1.2", " 1. ", sign{}).state != "" {
		t.Errorf("a menu is %+v, or a screen without one has a sign", menu)
	}
	for title, want := range map[string]AgentState{
		"codex Ready | app": AgentIdle, "codex ⠋ Working | Ready": AgentWorking, "codex app": "",
		"codex [ ! ] Action Required | app": AgentWaiting, "gemini ◇  Ready (app)": AgentIdle,
		"gemini ✦  Ready to test": AgentWorking, "gemini ✋  Action Required": AgentWaiting, "gemini Ready": "",
	} {
		if agent, title, _ := strings.Cut(title, " "); titleSign(agent, title).state != want {
			t.Errorf("%s with %q is %q, want %q", agent, title, titleSign(agent, title).state, want)
		}
	}
}

func TestAWatcherWaitsForASlowHookToNameIt(t *testing.T) {
	r := newAgentRig(t, "claude")
	pauses := 0
	err := r.run(func() {
		if pauses++; pauses == 5 {
			r.play("SessionStart")
			_, _ = r.agent.Process.Kill(), r.agent.Wait()
		}
	})
	if state := r.read().State; err != nil || state != AgentExited {
		t.Errorf("the watcher has left the state %q, with %v", state, err)
	}
}
