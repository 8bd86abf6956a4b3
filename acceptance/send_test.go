//go:build acceptance

package acceptance

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const fakeAgentPath = "/opt/fake/claude"

// agentLog returns the lines of a file that the fake agent writes in its home, each of which is JSON.
func agentLog[T any](w *world, name, file string) (items []T) {
	w.t.Helper()
	for line := range strings.Lines(w.readFile(w.home.Path("sandboxes", name, "guest", "home", file))) {
		if strings.HasSuffix(line, "\n") {
			items = append(items, decode[T](w, line))
		}
	}
	return items
}

func (w *world) wantPrompts(name string, want ...string) {
	w.t.Helper()
	got := agentLog[string](w, name, "prompts")
	if !slices.EqualFunc(got, want, func(got, want string) bool { return strings.TrimSpace(got) == want }) {
		w.t.Fatalf("the prompts are %.60q, want %.60q", got, want)
	}
}

// startSend begins to send a text, by way of stdin.
func (w *world) startSend(name, text string) *process {
	cmd := w.command(w.bin, "send", name, "-")
	cmd.Stdin = strings.NewReader(text)
	return w.start(cmd)
}

func (p *process) awaitSaying(text string) *process {
	p.w.t.Helper()
	p.w.eventually("the words "+text, func() bool { return strings.Contains(p.stderr.String(), text) })
	return p
}

func (p *process) wantCode(code int) {
	p.w.t.Helper()
	if r := p.wait(); r.code != code {
		p.w.t.Fatalf("want the exit code %d: %s", code, r)
	}
}

func TestAFollowUpWaitsItsTurnAndAnswersNothing(t *testing.T) {
	w := newWorld(t)
	const hold = "sh: until test -e ~/go; do sleep 0.1; done"
	w.foundry("new", w.repo("app"), "--name", "box", w.fakeAgent(), "--", fakeAgentPath, hold)
	w.eventually("the first prompt", func() bool { return len(agentLog[string](w, "box", "prompts")) > 0 })

	abandoned := w.startSend("box", "abandoned").awaitSaying("finish its turn")
	abandoned.signal(syscall.SIGINT)
	abandoned.wantCode(130)
	long := strings.Repeat("touch ~/ran\n", 10_000) + "end"
	asking := w.startSend("box", "ask: Sure?").awaitSaying("finish its turn")
	queued := w.startSend("box", "!\x1b[201~\n"+long)
	w.sh("box", "touch ~/go")
	asking.wantCode(0)
	queued.awaitSaying("a person to answer")
	w.press("box", "y", "mine")
	queued.awaitSaying("the draft")
	w.wantPrompts("box", hold, "ask: Sure?")
	w.press("box", "Enter")
	queued.wantCode(0)
	w.wantPrompts("box", hold, "ask: Sure?", "mine", `\!\x1b[201~`+"\n"+long)
	w.equal("the answers", fmt.Sprint(agentLog[string](w, "box", "answers")), "[y]")

	// The agent dies with most of a paste unread.
	w.startSend("box", "crash!\n"+long).wantCode(1)
	// Until there is an exit code, keys are discarded with the rest of the paste.
	w.contains("its end", w.try("wait", "box", "--json").stdout, `"exit_code": 137`)
	refused := w.try("send", "box", "touch ~/ran", "--json")
	w.equal("the error after its end", decode[failure](w, refused.stdout).Error.Code, "no_agent")

	// The shell does run what a person types, such as an agent, which then takes only single lines.
	w.press("box", "bash -c 'exec -a node python3 "+fakeAgentPath+"'", "Enter")
	w.awaitAgent("box", "idle", "")
	w.contains("two lines", w.try("send", "box", "one\ntouch ~/ran").stderr, "started from a shell")
	w.foundry("send", "box", "- one line")
	w.awaitAgent("box", "idle", "Done: - one line")
	w.sh("box", "test ! -e ~/ran")
}

func TestAnAgentComesBackInItsConversation(t *testing.T) {
	w := newWorld(t)
	box := w.create(w.repo("app"), "--name", "box", w.fakeAgent(), "--", fakeAgentPath, "first", "--model=opus")
	w.awaitAgent("box", "idle", "Done: first")
	report := w.home.Path("sandboxes/box/guest/home/.foundry/agent.json")
	id := decode[struct{ Conversation string }](w, w.readFile(report)).Conversation
	starts := 1
	wantStart := func(name, after, args string) {
		t.Helper()
		w.awaitAgent(name, "idle", "")
		starts++
		got := agentLog[[]string](w, name, "starts")
		w.equal("the starts after "+after, fmt.Sprint(len(got), got[len(got)-1]), fmt.Sprint(starts, " [", args, "]"))
		w.wantPrompts(name, "first")
	}
	resumed := "--model=opus --resume " + id

	w.engine().kill(box.Container)
	w.foundry("start", "box")
	w.foundry("start", "box")
	wantStart("box", "a reboot", resumed)
	w.foundry("rebuild", "box")
	wantStart("box", "a rebuild", resumed)
	w.foundry("destroy", "box")
	w.foundry("restore", "box")
	wantStart("box", "a restore", resumed)
	w.foundry("stop", "box", "--grace", "0s")
	w.foundry("fork", "box")
	wantStart("box-fork", "a fork", resumed)

	starts--
	w.write(report, strings.ReplaceAll(w.readFile(report), id, "--dangerously-skip-permissions"))
	w.configure("commands: [{prefix: [claude], decision: forbid}]")
	w.contains("a start against the rules", w.try("start", "box").stderr, "not resumed", "forbidden")
	w.contains("a follow-up against the rules", w.try("send", "box-fork", "more").stderr, "forbidden")
	w.contains("the audit log", w.foundry("audit", "box-fork", "--denied"), "claude: forbidden")
	w.configure("")
	w.foundry("start", "box")
	wantStart("box", "a hostile report", "--model=opus")
	w.wantPrompts("box-fork", "first")
}

func TestAHeadlessRunGoesOnOnlyWhenAsked(t *testing.T) {
	w := newWorld(t)
	const hold = "sh: until test -e ~/go; do sleep 0.1; done"
	w.foundry("new", w.repo("app"), "--name", "box", w.fakeAgent(), "--", fakeAgentPath, "-p", hold, "--model=opus")
	w.eventually("the first prompt", func() bool { return len(agentLog[string](w, "box", "prompts")) > 0 })
	w.foundry("stop", "box")
	w.foundry("start", "box")
	w.contains("the run after a start", w.try("wait", "box").stdout, "killed")

	w.foundry("send", "box", hold)
	long := "--flag\n" + strings.Repeat("x", 200_000)
	queued := w.startSend("box", long).awaitSaying("finish its turn")
	w.sh("box", "touch ~/go")
	queued.wantCode(0)
	w.foundry("send", "box", "exit 3")
	w.contains("the last turn", w.try("wait", "box", "--json").stdout, `"exit_code": 3`)
	w.wantPrompts("box", hold, hold, long, "exit 3")
	w.contains("the last start", fmt.Sprint(agentLog[[]string](w, "box", "starts")[3]), "[-p --model=opus --resume ")
	w.contains("the log", w.foundry("logs", "box"), "Done: "+hold, "Done: --flag", "exit code 3")
	w.equal("the shells that are left", w.sh("box", "tmux -L foundry list-panes -a | wc -l"), "1")

	// A follow-up that waits is not for the conversation that a rebuild begins.
	w.foundry("send", "box", "sh: sleep infinity")
	late := w.startSend("box", "too late").awaitSaying("finish its turn")
	w.foundry("rebuild", "box", "--", fakeAgentPath, "-p", "another task", "--model=opus")
	late.wantCode(1)
	w.foundry("wait", "box")
	w.wantPrompts("box", hold, hold, long, "exit 3", "sh: sleep infinity", "another task")

	// An agent that is opened by hand afterwards gets the text, and no second one is run beside it.
	w.press("box", "bash -c 'exec -a node python3 "+fakeAgentPath+"'", "Enter")
	w.awaitAgent("box", "idle", "")
	w.foundry("send", "box", "typed")
	w.awaitAgent("box", "idle", "Done: typed")
	w.equal("the starts", fmt.Sprint(len(agentLog[[]string](w, "box", "starts"))), "7")
}

func TestRealHeadlessAgentsGoOn(t *testing.T) {
	for _, a := range realAgents {
		t.Run(a.name, func(t *testing.T) {
			w := newWorld(t)
			headless := map[string]string{"claude": "-p", "codex": "exec", "gemini": "-p", "opencode": "run"}
			a.command += " " + headless[a.name] + " say-1"
			model := a.open(w)
			w.foundry("send", "box", "--", "/help\n--say-2")
			w.foundry("wait", "box")
			w.contains("the log", w.foundry("logs", "box"), "Done with say-1.", "Done with say-2.")
			w.contains("the second request", model.saw("say-2"), "say-1", `/help\n--say-2`)
		})
	}
}
