//go:build acceptance

package acceptance

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A gitCase succeeds if its script does, and then its check on the host.
type gitCase struct{ name, script, check string }

func TestRunAgreesWithSandboxRuntimeOnGit(t *testing.T) {
	const clean = `cd %s; git commit -q --allow-empty -m c; test -z "$(git status --short)"`
	inClone := []gitCase{
		{"add a worktree", "git worktree add -q wt", fmt.Sprintf(clean, "wt") + "; test -f .envrc"},
		{"add a worktree outside the writable folders", "git worktree add -q ../outside", ""},
		{"clone a repository", "git clone -q -b other ../app lib", fmt.Sprintf(clean, "lib") + "; git pull"},
		{"leave a new clone's own `.mcp.json` in place", "true", "test -f lib/.mcp.json"},
		{"leave a hook in a new clone", "git clone -q . hooked; touch hooked/.git/hooks/pre-push",
			"test -f hooked/.git/hooks/pre-push"},
		{"change the config of a clone that was there", "git -C old config core.pager x", ""},
		{"change the config of one that lies deep in the tree", "git -C a/b/c/d/old config core.pager x", ""},
		{"redirect a linked worktree to another git directory", "echo ../.. >.git/worktrees/linked/commondir", ""},
		{"track a branch", "git switch -q plain", "git rev-parse plain@{upstream}"},
	}
	inWorktree := []gitCase{
		{"commit in a linked worktree", "git commit -q --allow-empty -m c", ""},
	}
	withGitDir := []gitCase{
		{"commit there if the git directory is allowed", "git commit -q --allow-empty -m c", ""},
		{"write a hook in that git directory", "touch ../clone/.git/hooks/pre-push", ""},
		{"rewrite the worktree's `.git` file", "echo >>.git", ""},
	}
	for _, tool := range []string{"nothing", "srt", "foundry"} {
		t.Run(tool, func(t *testing.T) {
			w := newCloneWorld(t)
			onlyOnLinux(t, "the copy of git's config")
			w.setenv("PATH", os.Getenv("PATH"))
			w.must("sh", "-ec", "git clone -q . old; git clone -q . a/b/c/d/old; git worktree add -q ../linked")
			w.compareGit(tool, `"."`, inClone)
			w.in("home/linked").compareGit(tool, `"."`, inWorktree)
			w.in("home/linked").compareGit(tool, `".", "~/clone/.git"`, withGitDir)
		})
	}
}

// compareGit runs cases under a tool, and wants the results that the manual's table has for it.
func (w *world) compareGit(tool, writable string, cases []gitCase) {
	manual, err := os.ReadFile("../docs/run-srt.md")
	check(w.t, err)
	settings := w.write("settings.json", `{"network": {"allowedDomains": [], "deniedDomains": []},
		"filesystem": {"allowWrite": [`+writable+`], "denyWrite": [], "denyRead": []}}`)
	var script strings.Builder
	for i, c := range cases {
		fmt.Fprintf(&script, "(set -e; %s) >&2; echo %d=$?\n", c.script, i)
	}
	command := slices.Concat(map[string][]string{
		"srt":     {"srt", "--settings", settings},
		"foundry": {w.bin, "run", "--settings", settings, "--"},
	}[tool], []string{"sh", w.write("cases.sh", script.String())})
	r := w.run(command[0], command[1:]...)
	for i, c := range cases {
		row := regexp.MustCompile(`\| ` + regexp.QuoteMeta(c.name) + ` \| (\w+) \| (\w+) \|`).FindSubmatch(manual)
		if row == nil || !strings.Contains(r.stdout, fmt.Sprintf("%d=", i)) {
			w.t.Fatalf("the manual lacks %q, or it didn't run: %v", c.name, r)
		}
		got := "no"
		if strings.Contains(r.stdout, fmt.Sprintf("%d=0\n", i)) && w.run("sh", "-ec", c.check).code == 0 {
			got = "yes"
		}
		want := map[string]string{"nothing": "yes", "srt": string(row[1]), "foundry": string(row[2])}[tool]
		if got != want {
			w.t.Errorf("%s: got %s, want %s: %v", c.name, got, want, r)
		}
	}
}
