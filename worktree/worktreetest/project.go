package worktreetest

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"foundry/internal/git"
	"foundry/state"
	"foundry/worktree"
)

// A gitRig is a folder for repositories, with a home of the user's and a foundry home.
type gitRig struct {
	t   *testing.T
	Dir string
}

func NewGitRig(t *testing.T) gitRig {
	dir, err := state.RealPath(t.TempDir())
	NoError(t, err)
	t.Setenv("HOME", dir)
	t.Setenv("XDG_CONFIG_HOME", dir)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	r := gitRig{t, dir}
	r.Sh(`git config --global user.name t; git config --global user.email t@t.test
		git init -q -b main app; cd app; echo 1 >a; git add .; git commit -qm one`)
	return r
}

func (r gitRig) Sh(script string, args ...string) string {
	r.t.Helper()
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir, cmd.Stderr = r.Dir, r.t.Output()
	out, err := cmd.Output()
	NoError(r.t, err)
	return strings.TrimSuffix(string(out), "\n")
}

// AddCheckout adds a worktree of the repository at name, as yet without files.
func (r gitRig) AddCheckout(name string) (worktree.Checkout, *git.Tree) {
	r.t.Helper()
	ctx := r.t.Context()
	source, err := worktree.ParseSource(ctx, filepath.Join(r.Dir, name))
	NoError(r.t, err)
	mirror := worktree.MirrorOf(state.Home(filepath.Join(r.Dir, "home")), source)
	NoError(r.t, mirror.Update(ctx, git.Transfer{}))
	tree, err := mirror.Tree(ctx, mirror.Refs.Head)
	NoError(r.t, err)
	c := worktree.Checkout{Mirror: mirror, ID: "1", Name: "box"}
	NoError(r.t, c.Add(ctx, tree.Commit, nil))
	NoError(r.t, os.MkdirAll(c.SandboxGitDir(), 0o755))
	return c, tree
}

// Project is a user's checkout and its mirror, with no engine.
type Project struct {
	T      *testing.T
	Top    string
	Cloned *worktree.Mirror
	Base   string
}

// NewProject commits whatever script writes.
func NewProject(t *testing.T, script string) Project {
	top := UserFolder(t)
	p := Project{T: t, Top: filepath.Join(top, "app")}
	p.Base = ShellIn(t, top, "git init -q app; cd app; { "+script+"\n} >&2; "+
		"git add .; git commit -qm first; git rev-parse HEAD")
	source, err := worktree.ParseSource(t.Context(), p.Top)
	NoError(t, err)
	p.Cloned = worktree.MirrorOf(state.Home(filepath.Join(top, "home")), source)
	NoError(t, p.Cloned.Update(t.Context(), git.Transfer{}))
	return p
}

func (p Project) Sh(script string) string {
	p.T.Helper()
	return ShellIn(p.T, p.Top, script)
}

// MirrorHas reports whether work.git holds an object.
func (p Project) MirrorHas(id string) bool {
	has, err := p.Cloned.Work().Holds(p.T.Context(), "cat-file", "-e", id)
	NoError(p.T, err)
	return has
}

// A LocalBox is a sandbox whose scripts run on this machine.
type LocalBox struct {
	worktree.Checkout
	Project
}

func (p Project) NewBox(name string) LocalBox {
	b := LocalBox{worktree.Checkout{Mirror: p.Cloned, ID: "id" + name, Name: name}, p}
	NoError(p.T, b.Add(p.T.Context(), p.Base, nil))
	ShellIn(p.T, "/", fmt.Sprintf(`mkdir -p %[1]q; export GIT_DIR=%[1]q GIT_WORK_TREE=%[2]q; git init -q
		echo %[3]q >$GIT_DIR/objects/info/alternates; git reset -q --hard %[4]s
		unset GIT_DIR GIT_WORK_TREE; git -C %[2]q reset -q`, b.SandboxGitDir(), b.Dir(), p.Cloned.ObjectsDir(), p.Base))
	return b
}

func (b LocalBox) Inside(script string) string {
	b.T.Helper()
	return ShellIn(b.T, b.Dir(), fmt.Sprintf("export GIT_DIR=%q GIT_WORK_TREE=%q\n%s", b.SandboxGitDir(), b.Dir(), script))
}

func (b LocalBox) Guest(ctx context.Context, stdin io.Reader, stdout io.Writer, script string, args ...string) error {
	script = strings.NewReplacer(worktree.GuestWorkspace, b.Dir(), worktree.GuestGitDir, b.SandboxGitDir()).Replace(script)
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-c", script, "sh"}, args...)...)
	cmd.Stdin, cmd.Stdout = stdin, stdout
	return cmd.Run()
}

// CommitWork commits what script changes, and syncs.
func (b LocalBox) CommitWork(script string) string {
	b.T.Helper()
	id := b.Inside("{ " + script + "\n} >&2; git add -A; git commit -q --allow-empty -m work; git rev-parse HEAD")
	standing, err := b.Sync(b.T.Context(), b.Guest)
	if NoError(b.T, err); standing.Host != id {
		b.T.Fatalf("after a commit, the sync stands at %+v", standing)
	}
	return id
}
