//go:build acceptance

package acceptance

import (
	_ "embed"
	"os"
	"path/filepath"
	"strings"
	"time"
)

//go:embed testdata/fake-claude
var fakeAgentScript string

// fakeAgent is the flag for `new` that gives a sandbox /opt/fake/claude. That script's first lines say what it does.
func (w *world) fakeAgent() string {
	w.t.Helper()
	script := w.write("fake/claude", fakeAgentScript)
	check(w.t, os.Chmod(script, 0o755))
	return "--mount=" + filepath.Dir(script) + ":/opt/fake:ro"
}

// agent is that part of a sandbox's JSON.
type agent struct {
	Name, State, Message string
	Since                time.Time
	ExitCode             *int `json:"exit_code"`
}

// agentOf returns what `list` says of a sandbox's agent.
func (w *world) agentOf(name string) agent {
	w.t.Helper()
	type item struct {
		Name  string
		Agent agent
	}
	for _, box := range decode[[]item](w, w.foundry("list", "--json")) {
		if box.Name == name {
			return box.Agent
		}
	}
	w.t.Fatalf("%s is not listed", name)
	return agent{}
}

// awaitAgent waits until a sandbox's agent is in a state, with a message that holds some text.
func (w *world) awaitAgent(name, state, text string) (last agent) {
	w.t.Helper()
	if !poll(waitLimit, func() bool {
		last = w.agentOf(name)
		return last.State == state && strings.Contains(last.Message, text)
	}) {
		w.t.Fatalf("the agent of %s is not %s with %q, but %+v\n%s", name, state, text, last, w.screen(name))
	}
	return last
}

// screen is what the sandbox's session shows.
func (w *world) screen(name string) string {
	w.t.Helper()
	return w.sh(name, "tmux -L foundry capture-pane -p 2>&1; true")
}

// press gives keys, as tmux names them, to the sandbox's session. A word that is no key is typed.
func (w *world) press(name string, keys ...string) {
	w.t.Helper()
	w.foundry(append([]string{"exec", name, "--", "tmux", "-L", "foundry", "send-keys"}, keys...)...)
}
