//go:build acceptance

package acceptance

import (
	"strings"
	"testing"
)

func TestEveryCommandPassesTheRulesAndTheAuditLog(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	const rules = "commands: [{prefix: [touch], decision: forbid}]\n"
	w.configure(rules + "setup: [touch made]")
	w.contains("set-up", w.mustFail("new", repo), "refused: ", "forbidden")
	w.configure(rules + "setup: [mkdir by-setup]")
	w.contains("new's command", w.mustFail("new", repo, "--", "touch", "made"), "refused: ", "forbidden")
	w.wantNothingLeft()
	w.in(repo).must("sh", "-ec", "echo 'network: {allow: [site.test]}' >.foundry.yaml; git add .; git commit -qm wider")
	w.mustFail("new", repo, "--trust", "--", "touch", "made")
	w.mustFail("new", repo, "--trust", "--wd", "nowhere")
	w.contains("a plan after those failures", w.try("new", repo, "--dry-run").stderr, "until you pass --trust")

	box := w.create(repo, "--", "sleep", "600")
	w.contains("compare's test", w.try("compare", box.Name, "--", "touch", "made").stderr, "forbidden")
	w.foundry("compare", box.Name, "--", "rmdir", "by-setup")
	w.equal("the files", strings.Join(strings.Fields(w.must("ls", box.Worktree)), " "), "README.md src")
	w.contains("the audit log", w.foundry("audit", box.Name), "mkdir: started", "sleep: admitted", "touch: forbidden",
		"rmdir: exit code 0")
}

func TestVariablesArriveAsGiven(t *testing.T) {
	w := newWorld(t)
	const lines = "\tfirst\n  second\n"
	box := w.create(w.repo("app"), "--env", "PATH=/x:$PATH", "--env", "LINES_OF="+lines)
	w.equal("the lines", w.try("exec", box.Name, "--", "printenv", "LINES_OF").stdout, lines+"\n")
	path := w.foundry("exec", box.Name, "--env", "PATH=/y:${PATH}", "--", "printenv", "PATH")
	w.contains("the PATH", path, "/y:/x:/home/dev/.local/bin:", ":/usr/bin")
}
