package plan

import (
	"os"
	"path/filepath"
	"testing"

	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/internal/project"
	"foundry/worktree/worktreetest"
)

func mounting(name string, specs ...string) Request { return Request{Name: name, Mounts: specs} }

func TestAPathWithCredentialsTakesTheFlag(t *testing.T) {
	f := newFixture(t, nil)
	ssh := filepath.Dir(f.write("user/.ssh/config", ""))
	extra := f.write("user/compose.yaml", "services: {db: {image: usual, volumes: [./.ssh:/keys]}}")
	for _, request := range []Request{
		{Mounts: []string{ssh + ":/keys:ro"}}, {Copies: []string{ssh + ":keys"}},
		{Options: project.Options{ComposeExtra: []string{extra}}},
	} {
		_, err := f.try(request)
		worktreetest.WantFailure(t, err, ".ssh")
		request.AllowDangerousMount = true
		f.equal("whether the flag is recorded", f.plan(request).Box.Settings.DangerousMounts, true)
	}
}

func TestNoMountLiesWhereAnotherSandboxCouldSwapIt(t *testing.T) {
	f := newFixture(t, nil)
	inner := filepath.Dir(f.write("data/outer/inner/file", ""))
	outer := filepath.Dir(inner)
	reader := f.store(mounting("reader", inner+":/data:ro"))
	worktreetest.NoError(t, CheckMounts(t.Context(), reader))
	f.wantRefusal(mounting("", outer+":/data:rw"), fault.Refused, "the sandbox reader stands in the way")

	writer := f.store(mounting("writer", outer+":/data:ro"))
	// A restore can bring back what a new sandbox is refused.
	writer.Settings.Mounts[0].ReadOnly = false
	worktreetest.NoError(t, writer.Save())
	f.wantRefusal(mounting("", inner+":/data:ro"), fault.Refused, "which a sandbox can write")
	f.wantError(CheckMounts(t.Context(), reader), fault.Refused, "which a sandbox can write")

	writer.Stopped = true
	worktreetest.NoError(t, writer.Save())
	worktreetest.NoError(t, CheckMounts(t.Context(), reader))

	worktreetest.NoError(t, os.Rename(inner, inner+".moved"))
	worktreetest.NoError(t, os.Symlink(f.dir, inner))
	worktreetest.WantFailure(t, CheckMounts(t.Context(), reader), inner)
}

func TestNoWritableMountHoldsWhatTheHostsGitObeys(t *testing.T) {
	f := newFixture(t, nil)
	f.wantRefusal(mounting("", f.checkout+":/src:rw"), hostpath.CodeDangerous, "holds git's own files")
	f.wantRefusal(mounting("", os.Getenv("HOME")+":/src:rw"), hostpath.CodeDangerous, "holds your git settings")

	box := f.store(mounting("box", f.checkout+":/src:ro"))
	box.Settings.Mounts[0].ReadOnly = false
	worktreetest.NoError(t, box.Save())
	f.wantError(CheckMounts(t.Context(), box), hostpath.CodeDangerous, "holds git's own files")
	f.wantRefusal(Request{}, hostpath.CodeDangerous, "the sandbox box has a writable mount of this source's git files")

	// Format 1 didn't record the flag.
	box.Version = 1
	worktreetest.NoError(t, CheckMounts(t.Context(), box))
	f.wantSaid("holds git's own files")

	box.Settings.DangerousMounts = true
	worktreetest.NoError(t, box.Save())
	f.plan(Request{})
}
