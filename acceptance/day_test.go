//go:build acceptance

package acceptance

import (
	"fmt"
	"strings"
	"testing"
)

// TestAWorkingDay plays docs/guide.md.
func TestAWorkingDay(t *testing.T) {
	w := newWorld(t)
	w = w.in(w.project("shop", "auth.py", "MINUTES = 30\n", "cart.py", "items = []\n", "README.md", "# Shop\n"))
	work := func(file, text string) string {
		return fmt.Sprintf("sh: echo '%s' >%s; git add %[2]s; git commit -qm 'Change %[2]s'", text, file)
	}
	for name, task := range map[string]string{
		"fix-auth": work("auth.py", "SECONDS = 1800"), "search": "ask: Match titles only?",
		"cart": work("cart.py", "items = {}"),
	} {
		w.foundry("new", ".", "--name", name, "--detach", w.fakeAgent(), "--", "/opt/fake/claude", task)
	}
	row := func(name string) string {
		_, rest, _ := strings.Cut(w.foundry("list"), "\n"+name+" ")
		line, _, _ := strings.Cut(rest, "\n")
		return line
	}

	// One agent needs an answer, and then gets a follow-up.
	w.foundry("wait", "fix-auth", "search", "cart", "--until", "attention")
	w.contains("the row of fix-auth", row("fix-auth"), "idle")
	w.contains("the row of search", row("search"), "waiting")
	w.contains("its screen", w.foundry("peek", "search"), "Match titles only?")
	w.press("search", "y")
	w.foundry("send", "search", work("search.py", "TITLES = True")+"; echo next >notes.txt")
	w.awaitAgent("search", "idle", "search.py")

	// Main moves, by the user's own commit and by the first agent's work.
	w.write("shop/cart.py", "items = ()\n")
	w.git("commit", "-qam", "Freeze the cart")
	w.contains("its diff", w.foundry("diff", "fix-auth"), "+SECONDS = 1800")
	w.foundry("merge", "fix-auth", "--squash")
	w.contains("the row of fix-auth", row("fix-auth"), "merged")
	w.contains("the row of search", row("search"), "behind")

	// One of the others follows, although the other conflicts, and is left as it was.
	const look = "git rev-parse HEAD; git status --porcelain; cat cart.py"
	before := w.sh("cart", look)
	r := w.try("update", "cart", "search", "--json")
	w.wantExit(r, 1, "cart.py")
	var results []string
	for _, item := range decode[updates](w, r.stdout).Sandboxes {
		results = append(results, fmt.Sprint(item.Name, " ", item.Result, item.Conflicts, item.Error.Code))
	}
	w.equal("the results", strings.Join(results, ", "), "cart conflict[cart.py]merge_conflict, search rebased[]")
	w.equal("cart", w.sh("cart", look), before)
	w.equal("search", w.sh("search", "git log --format=%s; git status --porcelain"),
		"Change search.py\nChange auth.py\nFreeze the cart\nfiles\n?? notes.txt")
	w.lacks("the row of search", row("search"), "behind")
	w.lacks("its diff", w.foundry("diff", "search"), "auth.py", "cart.py")

	// Its own agent resolves the conflict, with the command from the hint.
	rebase := "git rebase " + w.git("rev-parse", "main")[:10]
	w.contains("the hint", r.stderr, rebase)
	w.foundry("send", "cart", "sh: "+rebase+"; echo 'items = {}' >cart.py; git add cart.py; "+
		"GIT_EDITOR=true git rebase --continue")
	w.awaitAgent("cart", "idle", "--continue")
	w.foundry("merge", "cart")

	w.foundry("destroy-all", "--merged", "--yes")
	if left := w.list(); len(left) != 1 || left[0].Name != "search" {
		t.Errorf("want only search to be left, got %+v", left)
	}
	w.equal("main", w.must("cat", "auth.py", "cart.py"), "SECONDS = 1800\nitems = {}")
}
