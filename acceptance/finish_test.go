//go:build acceptance

package acceptance

import (
	"fmt"
	"strings"
	"testing"
)

func TestOnlyWhatIsFinishedIsCleanedUp(t *testing.T) {
	w := newWorld(t)
	repo, origin := w.path("clone"), w.in(w.repo("origin"))
	w.git("clone", "-q", origin.cwd, repo)
	const commit = "echo $FOUNDRY_SANDBOX >$FOUNDRY_SANDBOX.txt; git add .; git commit -qm work"
	// The agent leaves a child behind, as it would an MCP server, which writes in its home all the time.
	w.create(repo, "--name", "box", w.fakeAgent(), "--", "sh", "-c",
		"while :; do touch ~/redrawn; sleep 0.05; done >/dev/null 2>&1 & exec /opt/fake/claude 'sh: "+commit+"'")
	w.create(repo, "--name", "other")
	w.awaitAgent("box", "idle", "")
	cleanUp := func(flags ...string) string {
		return w.foundry(append([]string{"destroy-all", "--yes"}, flags...)...)
	}
	w.equal("before the merge", cleanUp("--merged"), "")
	// As a pull request is: on the origin, where only a fetch shows it.
	origin.must("sh", "-ec", "echo box >box.txt; git add .; git commit -qm squashed")

	for _, c := range [][3]string{
		{"touch draft", "it has uncommitted changes", "true"},
		{"git stash -qu", "it has stashed changes", "git stash drop -q"},
		{"git checkout -qb side; touch side; git add .; git commit -qm side; git checkout -q -",
			"it has unmerged commits on another branch", "git branch -qD side"},
	} {
		w.sh("box", c[0])
		w.equal("after "+c[0], cleanUp("--merged"), "skipped box: "+c[1])
		w.sh("box", c[2])
	}
	w.press("box", "ask: May I?", "Enter")
	w.awaitAgent("box", "waiting", "")
	w.equal("with a question open", cleanUp("--merged"), "skipped box: its agent, claude, is waiting")
	w.press("box", "y")
	w.awaitAgent("box", "idle", "")
	w.eventually("an idle agent to count as idle", func() bool {
		return strings.Contains(cleanUp("--idle", "300ms", "--dry-run"), "would destroy box")
	})

	w.sh("box", "cd /tmp; python3 -m http.server 8123 >/dev/null 2>&1 & echo $! >pid")
	w.eventually("the port to be listed", func() bool {
		return strings.Contains(w.try("ports", "box").stderr, "Listening, but not forwarded: 8123\n")
	})
	w.equal("the released table", w.foundry("ports", "box"), "")
	w.equal("the released JSON", w.foundry("ports", "box", "--json"), "[]")
	status := decode[struct{ Listening []int }](w, w.foundry("status", "box", "--json"))
	w.equal("the ports in the status", fmt.Sprint(status.Listening), "[8123]")
	added := strings.Fields(w.foundry("ports", "box", "--add", "0:8123"))
	w.contains("the page at the URL", w.must("curl", "-fsS", added[len(added)-1]), "Directory listing")
	w.equal("beside a server", cleanUp("--merged"), "skipped box: it is busy running python3")

	w.sh("other", commit+"; touch draft")
	w.contains("stop --all", w.foundry("stop", "--all", "--grace", "0s"), "stopped box", "stopped other")
	w.equal("stopping again", w.foundry("stop", "--all"), "")
	w.equal("when all is merged", cleanUp("--merged"), "destroyed box")

	w.foundry("destroy", "other")
	trash := func() string {
		type entry struct {
			Name     string
			Unmerged *[]string
		}
		var text string
		for _, e := range decode[[]entry](w, w.foundry("list", "--trash", "--json")) {
			text += fmt.Sprint(e.Name, e.Unmerged)
		}
		return text
	}
	w.equal("the trash", trash(), "other&[commits changes]box&[]")
	w.wantExit(w.try("prune", "--trash", "other"), 2, "unmerged commits and uncommitted changes", "--yes")
	w.wantExit(w.try("prune", "--trash", "--yes", "other", "nothing"), 1, `"nothing"`)
	w.withoutEngine().foundry("prune", "--trash", "--yes", "other")
	w.equal("the trash after a purge", trash(), "box&[]")
}
