package worktreetest

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"foundry/state"
)

// UserFolder is an empty folder, and the home of a user whose git knows only their name.
func UserFolder(t *testing.T) string {
	dir, err := state.RealPath(t.TempDir())
	NoError(t, err)
	settings := "[user]\nname = Test\nemail = test@example.test\n[init]\ndefaultBranch = main\n"
	NoError(t, os.WriteFile(filepath.Join(dir, ".gitconfig"), []byte(settings), 0o644))
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(dir, ".gitconfig"))
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	return dir
}

// ShellIn runs a script that has to succeed, and returns its output less the last newline.
func ShellIn(t Fataler, dir, script string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(script, ": ", err, ": ", string(out), stderr.String())
	}
	return strings.TrimSuffix(string(out), "\n")
}

func WantFailure(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %.300v, want an error with %q", err, words)
	}
}

type Fataler interface {
	Helper()
	Fatal(...any)
}

func NoError(t Fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// ShellWith runs a script with the variables in env, and no git config but an identity.
func ShellWith(t *testing.T, dir, script string, env ...string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = slices.Concat(env, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@t.test", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@t.test"})
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, out)
	}
	return string(out)
}

// TreeBomb sets $bomb to a tree of ten small objects that stands for a billion files.
const TreeBomb = `bomb=$(echo x | git hash-object -w --stdin) kind='100644 blob'
for level in 1 2 3 4 5 6 7 8 9; do
	bomb=$(for n in 0 1 2 3 4 5 6 7 8 9; do printf '%s %s\t%0100d\n' "$kind" $bomb $n; done | git mktree)
	kind='040000 tree'
done
`
