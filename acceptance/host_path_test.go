//go:build acceptance

package acceptance

import (
	"os"
	"testing"
)

func TestFoundryRunsNothingThatAConfinedCommandPutOnThePath(t *testing.T) {
	w := newBareWorld(t)
	repo, mark := w.repo("app"), w.path("ran")
	w.setenv("PATH", repo+"/.venv/bin:"+w.path("shared/bin")+":"+w.must("printenv", "PATH"))
	plant := `mkdir -p "$0"; for name in pip3 git npm; do
		printf '#!/bin/sh\necho "$0" >>%s\nexit 1\n' "$1" >"$0/$name"; chmod +x "$0/$name"
	done`
	check(t, os.Mkdir(w.path("shared"), 0o755))
	// This one's gateway is running before anything is planted.
	early := w.create(repo, "--mount", w.path("shared")+":/shared")
	w.foundry("exec", early.Name, "--", "sh", "-c", plant, "/shared/bin", mark)
	w.in(repo).foundry("run", "--", "sh", "-c", plant, ".venv/bin", mark)

	w.sh(early.Name, "git commit -qm one --allow-empty; git fetch")
	w.foundry("diff", w.create(repo).Name)
	w.equal("the planted programs that ran", w.run("cat", mark).stdout, "")
	w.run("sh", "-c", "git")
	w.equal("the one that the user's shell finds", w.must("cat", mark), repo+"/.venv/bin/git")
	w.setenv("PATH", os.Getenv("PATH"))
}
