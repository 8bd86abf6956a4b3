// Package worktreetest sets up real repositories, mirrors and checkouts for tests, with no engine. Only tests may
// import it.
package worktreetest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/state"
	"foundry/worktree"
)

// NoError ends the test if err is not nil.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WantFailure ends the test unless err has words in its text.
func WantFailure(t testing.TB, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %.300v, want an error with %q", err, words)
	}
}

// Shell runs a script that has to succeed, and returns its output without the last newline.
func Shell(t testing.TB, dir, script string, args ...string) string {
	t.Helper()
	return run(t, dir, nil, script, args)
}

// ShellWith is Shell with the variables in env, and no git config but an identity. It suits parallel tests.
func ShellWith(t testing.TB, dir, script string, env ...string) string {
	t.Helper()
	return run(t, dir, append([]string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=t",
		"GIT_AUTHOR_EMAIL=t@t.test", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@t.test"}, env...), script, nil)
}

func run(t testing.TB, dir string, env []string, script string, args []string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, env, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(script, ": ", err, ": ", string(out), stderr.String())
	}
	return strings.TrimSuffix(string(out), "\n")
}

// TreeBomb is a script that sets $bomb to a tree of ten small objects that stands for a billion files.
const TreeBomb = `bomb=$(echo x | git hash-object -w --stdin) kind='100644 blob'
for level in 1 2 3 4 5 6 7 8 9; do
	bomb=$(for n in 0 1 2 3 4 5 6 7 8 9; do printf '%s %s\t%0100d\n' "$kind" $bomb $n; done | git mktree)
	kind='040000 tree'
done
`

// NewHome makes an empty folder the home of a user whose git knows only their name.
func NewHome(t testing.TB) string {
	home, err := state.RealPath(t.TempDir())
	NoError(t, err)
	settings := "[user]\nname = t\nemail = t@t.test\n[init]\ndefaultBranch = main\n"
	NoError(t, os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(settings), 0o644))
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", home)
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(home, ".gitconfig"))
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	return home
}

// Project is a user's checkout, ~/app, and its mirror.
type Project struct {
	T         *testing.T
	Home, Top string
	Mirror    *worktree.Mirror
	Base      *git.Tree
}

// NewProject commits what the script first writes, runs the scripts later, and mirrors the result.
func NewProject(t *testing.T, first string, later ...string) Project {
	t.Helper()
	home := NewHome(t)
	p := Project{T: t, Home: home, Top: filepath.Join(home, "app")}
	Shell(t, home, "git init -q app; cd app; "+first+"\ngit add .; git commit -qm first\n"+strings.Join(later, "\n"))
	source, err := worktree.ParseSource(t.Context(), p.Top)
	NoError(t, err)
	p.Mirror = worktree.MirrorOf(state.Home(filepath.Join(home, "foundry")), source)
	NoError(t, p.Mirror.Update(t.Context(), git.Transfer{}))
	p.Base, err = p.Mirror.Tree(t.Context(), p.Mirror.Refs.Head)
	NoError(t, err)
	return p
}

// Sh runs a script in the user's checkout.
func (p Project) Sh(script string, args ...string) string {
	p.T.Helper()
	return Shell(p.T, p.Top, script, args...)
}

// MirrorHas reports whether work.git holds an object.
func (p Project) MirrorHas(id string) bool {
	has, err := p.Mirror.Work().Succeeds(p.T.Context(), "cat-file", "-e", id)
	NoError(p.T, err)
	return has
}

// Box is a sandbox whose git runs on this machine. It is its own git.Guest.
type Box struct {
	worktree.Checkout
	Project Project
}

// NewBox makes a sandbox at the project's base.
func (p Project) NewBox(name string) Box {
	b := Box{worktree.Checkout{Mirror: p.Mirror, ID: "id" + name, Name: name}, p}
	NoError(p.T, errors.Join(b.Add(p.T.Context(), p.Base.Commit, nil), os.MkdirAll(b.SandboxGitDir(), 0o755)))
	b.Inside(`git init -q; echo "$1" >$GIT_DIR/objects/info/alternates; git reset -q --hard $2
		unset GIT_DIR GIT_WORK_TREE; git reset -q`, p.Mirror.ObjectsDir(), p.Base.Commit)
	return b
}

// Inside runs a script on the sandbox's files and git directory.
func (b Box) Inside(script string, args ...string) string {
	b.Project.T.Helper()
	export := fmt.Sprintf("export GIT_DIR=%q GIT_WORK_TREE=%q\n", b.SandboxGitDir(), b.Dir())
	return Shell(b.Project.T, b.Dir(), export+script, args...)
}

// Commit commits what script changes, and syncs.
func (b Box) Commit(script string) string {
	t := b.Project.T
	t.Helper()
	id := b.Inside("{ " + script + "\n} >&2; git add -A; git commit -q --allow-empty -m work; git rev-parse HEAD")
	status, err := b.Sync(t.Context(), b)
	if NoError(t, err); status.Host != id {
		t.Fatalf("after a commit, the sync stands at %+v", status)
	}
	return id
}

// Destroy removes the files, the worktree and its branch.
func (b Box) Destroy() {
	_, err := b.Unregister(b.Project.T.Context(), nil, func(string) (bool, error) { return false, nil })
	NoError(b.Project.T, errors.Join(err, os.RemoveAll(b.Dir())))
}

// onHost turns the sandbox's paths into this machine's.
func (b Box) onHost(words ...string) (turned []string) {
	paths := strings.NewReplacer(worktree.GuestWorkspace, b.Dir(), worktree.GuestGitDir, b.SandboxGitDir())
	for _, word := range words {
		turned = append(turned, paths.Replace(word))
	}
	return turned
}

// Git implements git.Guest.
func (b Box) Git(ctx context.Context, command git.GuestCommand) (int, error) {
	cmd := exec.CommandContext(ctx, "git", b.onHost(command.Args...)...)
	cmd.Dir, cmd.Env = b.Dir(), append(os.Environ(), b.onHost(command.Env...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = command.Stdin, command.Stdout, command.Stderr
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode(), nil
	}
	return 0, err
}

// TempDir implements git.Guest.
func (b Box) TempDir(_ context.Context, file string) (string, error) {
	dir := b.Project.T.TempDir()
	if file == "" {
		return dir, nil
	}
	return dir, safefs.IgnoreMissing(safefs.CopyFile(b.onHost(file)[0], safefs.Dir(dir), path.Base(file)))
}

// Lying is a guest that answers some of git's commands, by their verbs, with a text of its own.
type Lying struct {
	Box
	Answers map[string]string
}

// Git implements git.Guest.
func (l Lying) Git(ctx context.Context, command git.GuestCommand) (int, error) {
	for verb, answer := range l.Answers {
		if slices.Contains(command.Args, verb) {
			_, err := io.WriteString(command.Stdout, answer)
			return 0, err
		}
	}
	return l.Box.Git(ctx, command)
}
