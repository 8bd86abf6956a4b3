//go:build acceptance

package acceptance

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestClaudeCodeAndCodexRunWithTheUsersSetUp(t *testing.T) {
	w := newWorld(t)
	const key, token = "the-providers-real-key", "a-token-in-the-settings"
	claude := w.fakeClaude("true", "All done.")
	model := w.serveHosts(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.Host == "llm.test" {
			fakeModels(rw, r)
			return
		}
		body, err := io.ReadAll(r.Body)
		if err == nil && r.URL.Path == "/v1/messages" && !strings.Contains(string(body), "An imported rule") {
			http.Error(rw, "not briefed", http.StatusBadRequest)
			return
		}
		claude.ServeHTTP(rw, r)
	}), "  deny: [chatgpt.com]\ncredentials: [{env: CORP_KEY, hosts: [llm.test]}]", "api.anthropic.com", "llm.test")
	w.setenv("ANTHROPIC_API_KEY", "the-real-key-of-this-test")
	w.setenv("CORP_KEY", key)
	repo := w.project("app", ".mcp.json", `{"mcpServers": {"docs": {"type": "http", "url": "https://docs.test/mcp"}}}`)
	hooks := func(command string) string {
		return fmt.Sprintf(`{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": %q}]}]}}`, command)
	}
	script := w.write("home/bin/ran.sh", `touch ~/"ran-$1"`)
	w.write("home/.claude/CLAUDE.md", "@~/notes/first.md")
	w.write("home/notes/first.md", "@second.md")
	w.write("home/notes/second.md", "An imported rule.")
	// The code 2 would block the prompt.
	blocking := hooks("sh " + script + " claude; no-such-program || exit 2")
	w.write("home/.claude/settings.json", strings.Replace(blocking, "SessionStart", "UserPromptSubmit", 1))
	w.write("home/.claude.json", fmt.Sprintf(`{"projects": {%q: {"mcpServers": {
		"local": {"command": "sh", "args": ["-c", "touch ~/ran-server"]},
		"private": {"type": "http", "url": "https://a.test", "headers": {"Authorization": "Bearer %s"}}}}}}`,
		repo, token))
	w.write("market/.claude-plugin/marketplace.json",
		`{"name": "mine", "owner": {"name": "me"}, "plugins": [{"name": "hello", "source": "./hello"}]}`)
	w.write("market/hello/.claude-plugin/plugin.json", `{"name": "hello", "version": "1.0.0"}`)
	w.write("market/hello/hooks/hooks.json", hooks("touch ~/ran-plugin"))
	w.must(w.tool("claude"), "plugin", "marketplace", "add", w.path("market"))
	w.must(w.tool("claude"), "plugin", "install", "hello@mine")
	w.tool("codex")
	w.write("home/.codex/AGENTS.md", "Prefer tabs.")
	w.write("home/.codex/config.toml",
		"[model_providers.corp]\nname = 'Corp'\nbase_url = 'https://llm.test/v1'\nenv_key = 'CORP_KEY'")
	w.write("home/.codex/work.config.toml", "model_provider = 'corp'")

	made := w.try("new", repo, "--name", "box", w.toolMount("claude"))
	w.wantExit(made, 0, "private in ~/.claude.json", "{env: PRIVATE_TOKEN, hosts: [a.test]}",
		"docs of the repository: add --allow docs.test", "runs no-such-program, which the sandbox lacks")
	w.contains("Claude's answer", w.sh("box", "claude -p hello --dangerously-skip-permissions"), "All done.")
	w.equal("what ran inside", w.sh("box", "cd; echo ran-*"), "ran-claude ran-plugin ran-server")
	w.contains("Codex's answer", w.sh("box", "codex exec --profile work hello"), "All done.")
	w.equal("the key that the provider saw", model.last(w).Header.Get("Authorization"), "Bearer "+key)
	w.equal("files with a secret", w.run("grep", "-rlD", "skip", "-e", key, "-e", token, string(w.home)).stdout, "")
}

func TestGitSettingsTheTimeZoneAndEnvFilesComeAlong(t *testing.T) {
	w := newWorld(t)
	repo, image := w.repo("app"), w.engine().buildImage("rm -rf /usr/share/zoneinfo")
	w.git("config", "--global", "alias.last", `!git log -1 --format="%s; mine"`)
	w.git("config", "--global", "alias.tool", "!~/bin/tool")
	w.git("config", "--global", "core.pager", "delta")
	w.write("home/.config/git/attributes", "*.lock -diff\n")
	w.write("home/.config/git/ignore", "*.swp\n")
	w.setenv("TZ", "Europe/Berlin")
	w.setenv("OPENAI_API_KEY", "the-real-key-of-this-test")
	first, second := w.write("first.env", "A=1\nB=1\nC=1\n"), w.write("second.env", "B='two words'\nC=2")

	leak := w.write("leak.env", "OTHER=the-real-key-of-this-test")
	w.wantExit(w.try("new", repo, "--env-file", leak), 1, "real value of OPENAI_API_KEY")
	w.wantExit(w.try("new", repo, "--env-file", w.write("home/.aws/credentials", "A=1")), 1, "your AWS credentials")
	made := w.in(w.path(".")).try("new", repo, "--name", "box", "--image", image, "--save-as", "mine",
		"--env", "C=3", "--env-file", "first.env", "--env-file", second)
	w.wantExit(made, 0, "alias.tool")

	w.contains("the preset", w.foundry("preset", "show", "mine"), first, second)
	w.equal("the variables", w.sh("box", `echo "$A,$B,$C"`), "1,two words,3")
	w.contains("git", w.sh("box", "git last; git check-attr diff a.lock; git check-ignore a.swp"),
		"; mine\na.lock: diff: unset\na.swp")
	w.lacks("git's settings", w.sh("box", "git config --list"), "delta", "bin/tool")
	w.contains("a request to sign", w.sh("box", "curl -sd x http://foundry.internal/sign"), "made without git.sign")
	const summer = `date -d @1720000000 +%H%Z; node -p 'new Date(1720000000e3).getHours()'; TZ=Asia/Tokyo date +%Z`
	w.equal("the time", w.sh("box", summer), "11CEST\n11\nJST")
	w.foundry("rebuild", "box", "--env-file", w.write("third.env", "A=3"))
	w.equal("the variables after a rebuild", w.sh("box", `echo "$A,$B"; date -d @0 +%Z`), "3,two words\nCET")
}

func TestCommitsAndTagsAreSignedOnTheHost(t *testing.T) {
	for format, makeKey := range map[string]string{
		"ssh": `ssh-keygen -qt ed25519 -N '' -f ~/key; echo "me $(cat ~/key.pub)" >~/allowed
			git config --global user.signingkey '~/key.pub'; git config --global gpg.ssh.allowedSignersFile ~/allowed`,
		"openpgp": `me=$(git var GIT_AUTHOR_IDENT | sed 's/>.*/>/')
			gpg -q --batch --passphrase '' --quick-gen-key "$me" ed25519`,
	} {
		t.Run(format, func(t *testing.T) {
			w := newWorld(t)
			repo := w.repo("app")
			w.configure("git: {sign: true}")
			w.git("config", "--global", "gpg.format", format)
			defer w.must("gpgconf", "--kill", "gpg-agent")
			w.wantExit(w.try("new", repo), 1, "git.sign is on, but your key can't be used")
			w.must("sh", "-ec", makeKey)
			w.git("config", "--global", "commit.gpgSign", "true")
			w.foundry("new", repo, "--name", "box", "--network", "none")

			w.sh("box", `set -e; work() { touch $1; git add $1; git commit -qm $1; }
				git branch side; work a; git worktree add -q /tmp/side side; cd /tmp/side; work b; cd /workspace
				git rebase -q side; (cd /tmp/side; work c); git merge -q --no-edit side; git tag -am One v1
				git init -q /tmp/other; cd /tmp/other; work unsigned`)
			w.foundry("checkpoint", "box")
			worktree := w.foundry("path", "box")
			w.eventually("the sync", func() bool { return w.git("-C", worktree, "rev-list", "--merges", "HEAD") != "" })
			w.equal("the signatures", w.git("-C", worktree, "log", "-4", "--format=%G?"), "G\nG\nG\nG")
			tag := w.write("tag", w.sh("box", "git cat-file tag v1")+"\n")
			w.git("-C", worktree, "verify-tag", w.git("-C", worktree, "hash-object", "-wt", "tag", tag))

			for script, why := range map[string]string{
				"GIT_COMMITTER_EMAIL=else@t.test git commit --allow-empty -m x": "the committer or tagger must be",
				"echo certificate version 0.1 | foundry-sign -bsau me; false":   "only a commit, or a tag",
				"git fetch -q /tmp/other; git tag -m x foreign FETCH_HEAD":      "doesn't descend from",
			} {
				w.contains(script, w.sh("box", "! { "+script+"; } 2>&1"), why)
			}
			w.equal("the events", fmt.Sprint(strings.Count(w.foundry("audit", "box", "--json"), `"kind":"sign"`)), "9")
			w.in(repo).foundry("merge", "box", "--squash", "--message", "All of it")
			w.git("-C", repo, "verify-commit", "HEAD")
		})
	}
}
