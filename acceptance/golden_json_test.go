//go:build acceptance

package acceptance

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// A transcript collects commands, each with its exit code and the JSON that it printed.
type transcript struct {
	*world
	text strings.Builder
}

// Only the type of these keys is frozen. They hold words for people, measurements, facts of the machine, or what
// another golden file has.
var (
	looseTexts   = strings.Fields("message hint detail description warnings content compose version go platform")
	looseNumbers = strings.Fields("gateway_pid seconds duration_ms size host bytes_sent bytes_received " +
		"sandboxes repositories trash")
)

// record runs a line of words with --json. The words in command follow "--".
func (tr *transcript) record(line string, command ...string) {
	tr.t.Helper()
	args := append(strings.Fields(line), "--json")
	if len(command) > 0 {
		args = slices.Concat(args, []string{"--"}, command)
	}
	r := tr.try(args...)
	fmt.Fprintf(&tr.text, "$ foundry %s\nexit %d\n%s\n", strings.Join(args, " "), r.code, tr.canonical(r.stdout))
}

// canonical indents each JSON value of text, sorts its keys and blanks the loose ones.
func (w *world) canonical(text string) string {
	w.t.Helper()
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	for decoder := json.NewDecoder(strings.NewReader(text)); ; {
		var value any
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return w.normalize(out.String())
		} else if err != nil {
			w.t.Fatalf("%v in:\n%s", err, text)
		}
		check(w.t, encoder.Encode(blankLoose("", value)))
	}
}

func blankLoose(key string, value any) any {
	switch v := value.(type) {
	case map[string]any:
		if key == "checks" { // doctor warns of what it finds on this machine
			v["status"] = "<text>"
			delete(v, "fix")
		}
		for key := range v {
			v[key] = blankLoose(key, v[key])
		}
	case []any:
		for i := range v {
			v[i] = blankLoose(key, v[i])
		}
	case string:
		if v != "" && slices.Contains(looseTexts, key) || key == "reason" && strings.Contains(v, " ") {
			return "<text>"
		}
	case float64:
		if slices.Contains(looseNumbers, key) {
			return "<number>"
		}
	}
	return value
}

func TestGoldenJSONOfASandboxsLife(t *testing.T) {
	w := newWorld(t)
	w.setenv("KEY", "the-real-key")
	w.configure("credentials: [{env: KEY, hosts: [api.test]}]")
	tr := &transcript{world: w.in(w.repo("app"))}
	tr.record("new . --name box --label team=web", "sh", "-c", "until [ -e ~/go ]; do sleep 0.05; done; exit 3")
	check(t, os.WriteFile(w.home.Path("sandboxes/box/guest/home/go"), nil, 0o644))
	tr.record("wait box")
	tr.record("exec box", "sh", "-c", "echo out; echo err >&2; exit 4")
	tr.record("exec box", "no-such-program")
	tr.record("exec box --timeout 100ms", "sleep", "60")
	tr.record("deny box banned.test")
	tr.record("allow box site.test")
	w.sh("box", "echo more >>README.md; git commit -qam More; echo x >.envrc; curl -s http://unlisted.test")
	for _, line := range []string{
		"approvals", "audit box", "status box", "list", "path box", "diff box", "diff box --stat", "log box",
		"checkpoint box early", "checkpoint box --list", "rewind box early", "checkpoint box early --delete",
		"ports box", "ports box --add 0:80", "refresh-credentials box", "doctor box",
		"push box --dry-run", "push box --branch pushed --yes", "merge box --branch review",
		"merge box --dry-run", "merge box", "update box",
		"new . --name box", "rewind box nothing", "fork box", "wait box-fork",
	} {
		tr.record(line)
	}
	tr.recordAQuestion("box")
	tr.record("exec box --max-output 4", "echo", "start, end")
	tr.record("exec box --detach", "echo", "out")
	for _, line := range []string{"jobs box 1 --wait", "jobs box 1 --kill", "jobs box"} {
		tr.record(line)
	}
	tr.record("compare box", "sh", "-c", "echo tested")
	for _, line := range []string{
		"cp box:README.md ../copy", "rebuild box --dry-run --memory 1g",
		"stop box nothing --grace 0s", "peek box", "wait box --until attention --any",
		"start box", "destroy box-fork", "list --trash", "restore box-fork",
		"destroy box-fork --purge", "destroy-all --dry-run", "destroy-all", "destroy-all --yes",
		"prune --trash --dry-run", "prune --trash --yes",
	} {
		tr.record(line)
	}
	w.wantGolden("sandbox.txt", tr.text.String())
}

// recordAQuestion lists and answers a command that waits for approval.
func (tr *transcript) recordAQuestion(name string) {
	watcher := tr.start(tr.command(tr.bin, "approvals", "--watch", "--json"))
	tr.eventually("the watcher", func() bool { return strings.Contains(watcher.stderr.String(), "Watching") })
	asking := tr.start(tr.command(tr.bin, "exec", name, "--approval", "untrusted", "--", "touch", "/tmp/file"))
	tr.eventually("the question", func() bool { return strings.HasSuffix(watcher.stdout.String(), "\n") })
	question := watcher.stdout.String()
	answer := tr.foundry("approvals", "--json", "--answer", decode[struct{ ID string }](tr.world, question).ID+"=once")
	fmt.Fprintf(&tr.text, "$ foundry approvals --watch --json\n%s\n", tr.canonical(question))
	fmt.Fprintf(&tr.text, "$ foundry approvals --answer ID=once --json\n%s\n", tr.canonical(answer))
	tr.equal("the exit code of the approved command", fmt.Sprint(asking.wait().code), "0")
	watcher.signal(syscall.SIGINT)
	watcher.wait()
}

func TestGoldenJSONWithoutASandbox(t *testing.T) {
	w := newWorld(t)
	w.configure("commands: [{prefix: [git, push], decision: forbid}]")
	tr := &transcript{world: w.in(w.project("app", ".foundry.yaml", "network: {allow: [site.test]}"))}
	for _, line := range []string{
		"version", "list", "config", "config get network.mode", "trust", "trust --yes", "trust --list",
		"trust --revoke", "init",
		"new . --name box --dry-run", "new . --name box --count 2 --network none --save-as usual",
		"destroy box-1 box-2 --purge", "preset", "preset list", "preset show usual", "destroy nothing",
		"nothing", "list --nothing", "status", "status nothing", "restore nothing", "config get nothing",
		"allow nothing site.test", "approvals --answer nothing=once", "preset show nothing",
		"new . --network nothing", "login codex --remove",
	} {
		tr.record(line)
	}
	inProject := tr.world
	tr.world = w.in(w.repo("fresh"))
	tr.record("init")
	tr.world = inProject
	tr.record("exec nothing", "true")
	tr.record("policy check", "sh", "-c", "ls && git push")
	tr.record("run", "sh", "-c", "echo out; echo err >&2; exit 4")
	tr.record("run", "git", "push")
	tr.record("audit --run")
	tr.record("quarantine")
	tr.record("quarantine restore nothing")
	w.useOfflineBaseImage("true")
	tr.world = w.offline()
	tr.record("build")
	tr.world = w.withoutEngine()
	tr.record("new app")
	w.configure("nothing: 1")
	tr.record("config")
	w.configure("")
	w.wantGolden("other.txt", tr.text.String())
}

func TestGoldenMCPTools(t *testing.T) {
	w := newBareWorld(t)
	client := w.in(w.repo("app")).mcp()
	reply, err := client.session.ListTools(t.Context(), nil)
	check(t, errors.Join(err, client.session.Close()))
	tools, err := json.Marshal(reply.Tools)
	check(t, err)
	w.wantGolden("mcp-tools.json", w.canonical(string(tools)))
}
