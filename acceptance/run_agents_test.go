//go:build acceptance

package acceptance

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// serveModels plays every agent's provider, and refuses the hosts that they can do without.
func (w *world) serveModels(answer standIn) *server {
	return w.serveHosts(answer, "  deny: [chatgpt.com, 'group:opencode', 'group:registries']",
		"api.anthropic.com", "api.openai.com", "generativelanguage.googleapis.com")
}

// installInHome puts an agent in its own folder, as its installer may. The tools may lie in root's home, which another
// user can't enter.
func (w *world) installInHome(agent string) {
	program, err := filepath.EvalSymlinks(w.tool(agent))
	check(w.t, err)
	top, _, _ := strings.Cut(program, "/lib/node_modules/")
	to, owner := w.path("home/."+agent+"/local"), w.with("PATH", os.Getenv("PATH"))
	owner.prefix = nil
	owner.must("sh", "-ec", `cp -al "$0" "$1" || { rm -rf "$1"; cp -a "$0" "$1"; }`, top, to)
	node := filepath.Dir(owner.must("sh", "-c", "command -v node"))
	w.setenv("PATH", to+"/bin:"+filepath.Dir(w.bin)+":"+node+":/usr/bin:/bin")
}

func TestRunOpensRealAgentsAndContinuesTheirConversations(t *testing.T) {
	needsEngine(t)
	for i, c := range []struct{ instructions, variable, inputBox, again string }{
		{".claude/CLAUDE.md", "ANTHROPIC_API_KEY", "❯", "--continue"},
		{".codex/AGENTS.md", "OPENAI_API_KEY", "~/app", "resume --last"},
	} {
		a := realAgents[i]
		t.Run(a.name, func(t *testing.T) {
			w := newRunWorld(t)
			model := &scriptedModel{shellTool: a.shellTool, commandField: a.commandField}
			// The model also answers the manual's prompts, which have none of its words.
			api := w.serveModels(func(ctx context.Context, request string) modelReply {
				return model.answer(ctx, "say-0 "+request)
			})
			const key = "the-real-key-of-this-test"
			w.setenv(c.variable, key)
			w.write("home/"+c.instructions, "Prefer tabs.")
			w.asOrdinaryUser()
			w.installInHome(a.name)
			listing := func() string { return w.in("home").must("sh", "-c", "ls -A app ."+a.name+"*") }
			before := listing()

			first := w.terminal("run", "--", a.name)
			first.expect(c.inputBox)
			first.say("say-1")
			first.expect("say-1.")
			first.quit()
			w.contains("the first request", model.saw("say-1"), "Prefer tabs.", "confined by `foundry run`")

			second := w.terminal(append([]string{"run", "--", a.name}, strings.Fields(c.again)...)...)
			second.expect("say-1.")
			second.say("say-2")
			second.expect("say-2.")
			second.quit()
			w.contains("the second request", model.saw("say-2"), "Done with say-1.")

			hasKey := func(r *http.Request) bool { return strings.Contains(fmt.Sprint(r.Header), key) }
			if !slices.ContainsFunc(api.requests(), hasKey) {
				t.Error("the model never saw the key")
			}
			w.equal("files with the key", w.run("grep", "-rlD", "skip", key, string(w.home)).stdout, "")
			w.equal("what changed in the user's home", listing(), before)
			if a.name == "claude" {
				// An alias needs bash's option, which a terminal has.
				w.must("bash", "-O", "expand_aliases", "-ec", w.example("run-agents.md", "Start with an alias", "sh"))
				w.contains("the example's last request", model.saw("Which of those"), "List the TODO comments")
			}
		})
	}
}

func TestRunLetsTheOtherRealAgentsCommit(t *testing.T) {
	needsEngine(t)
	for _, a := range realAgents[2:] {
		t.Run(a.name, func(t *testing.T) {
			w := newRunWorld(t)
			w.setenv("PATH", filepath.Dir(w.tool(a.name))+":"+os.Getenv("PATH"))
			w.setenv("ANTHROPIC_API_KEY", "real-value-of-one-key")
			w.setenv("GEMINI_API_KEY", "real-value-of-another-key")
			w.write("home/.config/git/ignore", "ignored\n")
			w.serveModels(func(_ context.Context, request string) modelReply {
				if !strings.Contains(request, "foundry.internal/refusals") || strings.Contains(request, "call_1") {
					return modelReply{text: "All done."}
				}
				const command = "touch made ignored; git add .; git commit -m work"
				return modelReply{tool: a.shellTool, call: "call_1", input: fmt.Sprintf(`{"command":%q}`, command)}
			})
			command := strings.TrimPrefix(a.command, "/opt/tools/bin/") +
				map[string]string{"gemini": " --yolo -p commit", "opencode": " run commit"}[a.name]
			w.wantExit(w.try(append([]string{"run", "--"}, strings.Fields(command)...)...), 0, "All done.")
			w.equal("the commit", w.git("log", "-1", "--name-only", "--format=%an"), "Test User\n\nmade")
		})
	}
}

// say types a line for an agent, which takes an Enter that comes with the text for part of a paste.
func (term *terminal) say(text string) {
	term.w.t.Helper()
	term.send("\x1b[200~" + text + "\x1b[201~")
	term.expect(text)
	term.send("\r")
}

func (term *terminal) quit() {
	term.w.t.Helper()
	term.say("/exit")
	term.finish("")
}

func TestRunKeepsAHomeAndCachesForEachRepository(t *testing.T) {
	w := newRunWorld(t)
	w.write("home/.claude/CLAUDE.md", "Prefer tabs.")
	w.write("home/.claude/projects/other/talk.jsonl", "private")
	w.write("home/.claude.json", `{"mcpServers": {"db": {"command": "npx", "env": {"DB_PASSWORD": "hunter2"}}}}`)
	w.git("worktree", "add", "-q", "../linked")
	w.write("home/plain/file", "")
	w.write("home/app/package.json", "{}")
	w.repo("home/other")
	w.setenv("ANTHROPIC_API_KEY", "real-value-of-the-key")

	secrets := w.with("DEPLOY_TOKEN", "a").with("PASSED_TOKEN", "b").with("SSH_AUTH_SOCK", "/none")
	r := secrets.runConfined(`cat "$CLAUDE_CONFIG_DIR/CLAUDE.md"; git config user.name; echo "$ANTHROPIC_API_KEY"
		if cat ~/.claude/projects/other/talk.jsonl; then exit 9; fi
		mkdir -p "$GOCACHE"; echo cached >"$GOCACHE/entry"; echo said >"$CODEX_HOME/history"
		echo compiled >"$TMPDIR/node-compile-cache/entry"`, "--env", "PASSED_TOKEN")
	w.wantExit(r, 0, "Prefer tabs.", "Test User", "dropped DEPLOY_TOKEN, which", "the MCP server db")
	w.equal("Node's cache", w.runConfined(`cat "$TMPDIR/node-compile-cache/entry"`).stdout, "compiled\n")
	const look = `cat "$GOCACHE/entry" "$CODEX_HOME/history" 2>/dev/null || true`
	for dir, want := range map[string]string{
		"app/src": "cached\nsaid\n", "linked": "cached\nsaid\n", "other": "", "plain": "",
	} {
		r := w.in("home/" + dir).runConfined(look)
		w.equal("what lasts in "+dir, r.stdout, want)
	}
	w.equal("what a read-only run has", w.runConfined(look, "--sandbox", "read-only").stdout, "")
	own := w.runConfined(`cat "${CLAUDE_CONFIG_DIR:-$HOME/.claude}/projects/other/talk.jsonl" "$CODEX_HOME/history"`,
		"--allow-write", "~/.claude")
	w.equal("the conversations with one agent's own folder open", own.stdout, "privatesaid\n")

	// A second run must not change the placeholder under the first.
	running := w.start(w.command(w.bin, "run", "--", "sh", "-c", `echo "$ANTHROPIC_API_KEY"; exec sleep 600`))
	w.eventually("the command", func() bool { return running.stdout.String() != "" })
	w.contains("the first run's placeholder", r.stdout, running.stdout.String())
	w.write("home/.claude/CLAUDE.md", "Prefer spaces.")
	r = w.runConfined(`head -n 1 "$CLAUDE_CONFIG_DIR/CLAUDE.md"`)
	w.equal("the changed settings, with no note twice", r.stdout+r.stderr, "Prefer spaces.\n")

	emptying := w.with("FOUNDRY_CACHE_KEEP", "0s")
	w.equal("what is too old", w.foundry("prune", "--yes"), "")
	w.contains("the pruning", emptying.foundry("prune", "--yes"), "removed cache other-", "removed cache plain-")
	w.equal("a cache in use", w.runConfined(look).stdout, "cached\nsaid\n")
	running.signal(syscall.SIGTERM)
	running.wait()
	w.contains("the pruning", emptying.foundry("prune", "--yes"), "removed cache app-")
	w.equal("what prune leaves", w.runConfined(look).stdout, "said\n")
}
