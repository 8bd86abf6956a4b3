package files

import (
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
	s := newShared(t)
	gitDir := s.Checkout.SandboxGitDir()
	_, after, _ := roundTrip(t, s, func(*safefs.Root) {
		worktreetest.Shell(t, s.Checkout.Dir(), `for repo in nested module; do
				mkdir -p $repo/dist; echo dist >$repo/.gitignore; echo edit >$repo/dist/tracked
				head -c 300000 /dev/zero >$repo/dist/output
				git init -q $repo; git -C $repo add -f dist/tracked
			done
			mkdir "$1/modules"; mv module/.git "$1/modules/m"
			echo "gitdir: ../..$2/modules/m" >module/.git`, gitDir, worktree.GuestGitDir)
	})
	for _, repo := range []string{"nested", "module"} {
		tracked, output := after[repo+"/dist/tracked"], after[repo+"/dist/output"]
		if !strings.HasSuffix(tracked, "edit\n") || output != "" {
			t.Errorf("%s: want the tracked file and not the output, got %q and %q", repo, tracked, output)
		}
	}
}

func TestASnapshotStoresNoFileForTheUmaskAlone(t *testing.T) {
	s := newShared(t)
	defer syscall.Umask(syscall.Umask(0o077))
	before, after, _ := roundTrip(t, s, func(root *safefs.Root) { noError(t, root.Chmod("a/b", 0o644)) })
	after[".git"] = before[".git"] // foundry's own, made anew
	if diff := cmp.Diff(before, after); diff != "" {
		t.Errorf("-saved +restored:\n%s", diff)
	}
	members, err := exec.Command("tar", "-tzf", s.Checkout.Mirror.Home.Path("saved.tar.gz")).Output()
	noError(t, err)
	if list := string(members); strings.Contains(list, "files/a/a") || !strings.Contains(list, "files/a/b") {
		t.Errorf("want a/b stored, whose mode has changed, and not a/a:\n%s", list)
	}
}

func TestARepositoryInThePlaceOfTheGitFileComesBackBesideIt(t *testing.T) {
	s := newShared(t)
	_, after, _ := roundTrip(t, s, func(root *safefs.Root) {
		noError(t, root.Remove(".git"))
		noError(t, root.WriteFile(".git/objects/work", []byte("unpushed"), 0o644))
	})
	noError(t, s.Checkout.CheckGitFile())
	for name, content := range after {
		if strings.HasPrefix(name, "git-replaced-") && strings.HasSuffix(content, "unpushed") {
			return
		}
	}
	t.Errorf("the repository is not among %q", after)
}
