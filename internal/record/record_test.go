package record

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/state"
	"foundry/worktree"
	"foundry/worktree/worktreetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newHost(t *testing.T) *Host {
	t.Helper()
	dir := t.TempDir()
	host := &Host{Home: state.Home(filepath.Join(dir, "home")), Getenv: func(name string) string {
		if name == "HOME" {
			return dir
		}
		return ""
	}}
	must(t, host.Home.Create())
	return host
}

// newSandbox records a ready sandbox, with a real worktree of a repository that has one commit.
func newSandbox(t *testing.T, host *Host, name string) *Sandbox {
	t.Helper()
	repo := t.TempDir()
	worktreetest.Shell(t, repo, "git init -q && git -c user.name=T -c user.email=t@a commit -q --allow-empty -m one")
	source, err := worktree.ParseSource(t.Context(), repo)
	must(t, err)
	box := &Sandbox{Host: host, Record: Record{
		Version: Version, ID: NewID(), Name: name, Phase: Creating, Source: source, Branch: "work",
		CreatedAt: time.Now().Add(-time.Hour).UTC(),
		Settings:  Settings{Workdir: "api", Labels: map[string]string{"a": "b"}},
	}}
	checkout := box.Checkout()
	must(t, checkout.Mirror.Update(t.Context(), git.Transfer{Silence: time.Minute}))
	box.Base = checkout.Mirror.Refs.Head
	must(t, checkout.Add(t.Context(), box.Base, nil))
	must(t, errors.Join(os.MkdirAll(checkout.SandboxGitDir(), 0o755), checkout.PinGitFile(), box.SaveReady()))
	return box
}

func TestASavedRecordIsReadBackWhole(t *testing.T) {
	t.Parallel()
	box := newSandbox(t, newHost(t), "fix-auth")
	read, err := box.Host.Read("fix-auth")
	must(t, errors.Join(err, read.Damage, read.CheckFolders()))
	if diff := cmp.Diff(box.Describe(Stopped), read.Describe(Stopped)); diff != "" || read.Phase != Ready {
		t.Errorf("the record came back in the phase %s, and differs:\n%s", read.Phase, diff)
	}
	if info := read.Describe(Stopped); info.Workdir != "/workspace/api" || info.Labels["a"] != "b" {
		t.Errorf("the description lacks the settings: %+v", info)
	}
	if _, err := box.Host.Read("other"); !errors.Is(err, ErrNoSandbox) {
		t.Errorf("a name that nobody has gives %v", err)
	}
}

func TestADamagedRecordFallsBackOnItsCopy(t *testing.T) {
	t.Parallel()
	box := newSandbox(t, newHost(t), "fix-auth")
	file := box.Path(StateFile)
	for name, content := range map[string]string{
		"torn":         `{"version": 2, "id"`,
		"another name": `{"version": 2, "name": "other", "phase": "removing"}`,
		"no base":      `{"version": 2, "name": "fix-auth", "phase": "ready", "id": "1"}`,
		"missing":      "",
	} {
		if must(t, os.WriteFile(file, []byte(content), 0o600)); content == "" {
			must(t, os.Remove(file))
		}
		read, err := box.Host.Read(box.Name)
		must(t, err)
		if fault.CodeOf(read.Damage) != state.CodeDamaged || read.ID != box.ID || read.Base != box.Base {
			t.Errorf("%s: the damage is %v, and the id %q in place of %q", name, read.Damage, read.ID, box.ID)
		}
	}
}

func TestANewerRecordIsLeftAlone(t *testing.T) {
	t.Parallel()
	host := newHost(t)
	box := &Sandbox{Host: host, Record: Record{Version: Version + 1, Name: "new"}}
	must(t, errors.Join(os.MkdirAll(box.Path(), 0o700), box.Save()))
	read, err := host.Read("new")
	must(t, err)
	if fault.CodeOf(read.Damage) != state.CodeNewerFormat || read.Phase != Ready {
		t.Errorf("it is in the phase %s, with the damage %v", read.Phase, read.Damage)
	}
}

func TestAFolderWithNoRecordAndNoWorkIsToBeRemoved(t *testing.T) {
	t.Parallel()
	host := newHost(t)
	for _, dir := range []string{host.Home.Sandbox("b"), host.Home.Worktree("a"), host.Home.Worktree(".removed-c")} {
		must(t, os.MkdirAll(dir, 0o700))
	}
	names, err := host.Names()
	if must(t, err); !slices.Equal(names, []string{"a", "b"}) {
		t.Errorf("the names are %q", names)
	}
	for name, want := range map[string]Phase{"a": Ready, "b": Removing} {
		read, err := host.Read(name)
		if must(t, err); read.Phase != want {
			t.Errorf("%s is in the phase %s, want %s", name, read.Phase, want)
		}
	}
}

func TestAMissingFolderIsNamed(t *testing.T) {
	t.Parallel()
	box := newSandbox(t, newHost(t), "fix-auth")
	if err := box.ExplainLoss(os.ErrNotExist); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("with all its folders, the error became %v", err)
	}
	must(t, os.RemoveAll(box.Checkout().Dir()))
	if err := box.ExplainLoss(os.ErrNotExist); !strings.Contains(err.Error(), box.Checkout().Dir()) {
		t.Errorf("%q doesn't name the worktree", err)
	}
}

func TestUseIsRecorded(t *testing.T) {
	t.Parallel()
	box := &Sandbox{Host: newHost(t), Record: Record{Name: "a", CreatedAt: time.Now().Add(-time.Hour)}}
	if must(t, box.Touch()); !box.LastUsed().Equal(box.CreatedAt) {
		t.Error("a sandbox whose folder is gone was used")
	}
	must(t, os.MkdirAll(box.Path(), 0o700))
	release, err := box.MarkInUse(t.Context())
	must(t, err)
	if must(t, release()); !box.LastUsed().After(box.CreatedAt) {
		t.Error("the use left no trace")
	}
}

func TestANameHasOneHolder(t *testing.T) {
	t.Parallel()
	host, failure := newHost(t), errors.New("failed")
	isFree := func(name string) bool {
		free, err := host.TryLock(name, func() error { return nil })
		must(t, err)
		return free
	}
	err := host.WithLock(t.Context(), "a", func() error {
		if isFree("a") || !isFree("b") {
			t.Error("the lock of a should hold a, and only a")
		}
		return failure
	})
	if !errors.Is(err, failure) || !isFree("a") {
		t.Errorf("after a failure the lock must be free, and the error kept: %v", err)
	}
}

func TestNames(t *testing.T) {
	t.Parallel()
	for name, valid := range map[string]bool{
		"fix-auth": true, "A_1.b": true, strings.Repeat("a", 63): true,
		"": false, "-a": false, "a/b": false, "a..b": false, "a.lock": false,
		"é": false, strings.Repeat("a", 64): false,
	} {
		if err := CheckName(name); (err == nil) != valid {
			t.Errorf("%q gives %v", name, err)
		}
	}
	if name := DefaultName("App", "feature/x", 1); name != "app-feature-x" {
		t.Errorf("the first default name is %q", name)
	}
	long := strings.Repeat("a", 100)
	if name := DefaultName(long, long, 12); !ValidName(name) || !strings.HasSuffix(name, "-12") {
		t.Errorf("the twelfth default name is %q", name)
	}
	refs := worktree.RemoteRefs{IDs: map[string]string{"refs/heads/foundry/taken": "1"}}
	free, taken := FreshBranch(refs, "free"), FreshBranch(refs, "taken")
	if free != "foundry/free" || taken == "foundry/taken" {
		t.Errorf("the fresh branches are %q and %q", free, taken)
	}
}
