package files

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"foundry/internal/safefs"
	"foundry/worktree"
	"foundry/worktree/worktreetest"
)

func TestASnapshotKeepsWhatANestedRepositoryTracks(t *testing.T) {
	mirror, tree := snapshotMirror(t)
	private := worktree.Checkout{Mirror: mirror, Name: "box"}.SandboxGitDir()
	_, after, _ := roundTrip(t, t, mirror, tree, func(root *safefs.Root) {
		script := exec.Command("sh", "-ec", `for repo in nested module; do
				mkdir -p $repo/dist; echo dist >$repo/.gitignore; echo edit >$repo/dist/tracked; head -c 300000 /dev/zero >$repo/dist/output
				git init -q $repo; git -C $repo add -f dist/tracked
			done
			mkdir "$0/modules"; mv module/.git "$0/modules/m"; echo "gitdir: ../..$1/modules/m" >module/.git`, private, worktree.GuestGitDir)
		script.Dir, script.Env = root.Name(), []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
		worktreetest.NoError(t, script.Run())
	})
	for _, repo := range []string{"nested", "module"} {
		if !strings.HasSuffix(after[repo+"/dist/tracked"], "edit\n") || after[repo+"/dist/output"] != "" {
			t.Errorf("%s: want the tracked file and not the output, got %q and %q", repo, after[repo+"/dist/tracked"], after[repo+"/dist/output"])
		}
	}
}

func TestASnapshotStoresNoFileForTheUmaskAlone(t *testing.T) {
	mirror, tree := snapshotMirror(t)
	defer syscall.Umask(syscall.Umask(0o077))
	before, after, _ := roundTrip(t, t, mirror, tree, func(root *safefs.Root) { worktreetest.NoError(t, root.Chmod("a/b", 0o644)) })
	after[".git"] = before[".git"] // foundry's own, made anew
	if diff := cmp.Diff(before, after); diff != "" {
		t.Errorf("-saved +restored:\n%s", diff)
	}
	members, err := exec.Command("tar", "-tzf", mirror.Home.Path("saved.tar.gz")).Output()
	worktreetest.NoError(t, err)
	if list := string(members); strings.Contains(list, "files/a/a") || !strings.Contains(list, "files/a/b") {
		t.Errorf("want a/b stored, whose mode has changed, and not a/a:\n%s", list)
	}
}
