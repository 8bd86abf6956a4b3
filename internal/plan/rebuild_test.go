package plan

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/internal/record"
	"foundry/network"
	"foundry/worktree/worktreetest"
)

func (f *fixture) tryAgain(old *record.Sandbox, typed Request, forget ...string) (made *Plan, err error) {
	f.said = ""
	err = Again(f.Context(), old, Amendment{typed, forget}, func(p *Plan) error {
		made = p
		return nil
	})
	return made, err
}

// wantChanges plans a rebuild, and returns the sandbox that it would leave.
func (f *fixture) wantChanges(old *record.Sandbox, typed Request, want string, forget ...string) *record.Sandbox {
	f.Helper()
	p, err := f.tryAgain(old, typed, forget...)
	worktreetest.NoError(f, err)
	f.equal("the changes", fmt.Sprint(p.Changes()), "["+want+"]")
	return p.Box
}

func TestEveryFlagIsKeptOrActsOnce(t *testing.T) {
	once := []string{
		"Repo", "Branch", "From", "Name", "Ports", "Copies", "Dirty", "Sparse", "NoSubmodules", "Command", "Trust",
		"KeepFailed", "Options", "EnvFiles", "Restricted",
	}
	fields := 0
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Request]()) {
		if field.IsExported() && !slices.Contains(once, field.Name) {
			fields++
		}
	}
	if fields != len(keptFlags()) {
		t.Errorf("a request has %d lasting fields, and keptFlags has %d", fields, len(keptFlags()))
	}
}

func TestFlagsStayAndKeysThatAreRemovedGo(t *testing.T) {
	f := newFixture(t, nil)
	data, other := filepath.Dir(f.write("data/file", "")), filepath.Dir(f.write("other/file", ""))
	f.env["ANTHROPIC_API_KEY"] = "sk-ant-real"
	f.configure("env: {GONE: x}\nnetwork: {allow: [gone.test]}\nmounts: ['" + other + ":/other']")
	old := f.store(Request{
		Name: "box", Mounts: []string{data + ":/data:ro"}, Env: []string{"A=1", "B=2"}, Allow: []string{"kept.test"},
		Labels: []string{"team=a"}, Memory: new(config.Size(123456789)), MaxTokens: new(int64(5)), AllowPR: true,
	})
	f.configure("")
	box := f.wantChanges(old, Request{Env: []string{"B=3"}},
		"mounts: removes "+other+":/other env: changes B env: removes GONE allow: removes gone.test")
	f.equal("the placeholder", box.Settings.Gateway.Grants, old.Settings.Gateway.Grants)
	box = f.wantChanges(box, Request{Mounts: []string{other + ":/data"}},
		"mounts: removes "+data+":/data:ro mounts: adds "+other+":/data")
	f.wantChanges(box, Request{},
		"labels: removes team=a pull requests: refused, in place of allowed", "label", "allow-pr")
}

func TestARecordWithoutFlagsLosesNothing(t *testing.T) {
	f := newFixture(t, contents{"sub/file": ""})
	f.addImage("other")
	old := f.store(Request{
		Name: "box", Image: "other", Mounts: []string{filepath.Dir(f.write("data/file", "")) + ":/data"},
		Env: []string{"A=1"}, Labels: []string{"x"}, Network: network.HostOnly, Allow: []string{"localhost:80"},
		Workdir: "sub", CPUs: new(1.5), MaxTokens: new(int64(5)), AllowPR: true,
	})
	old.Flags = nil
	f.configure("resources: {memory: 3g}")
	box := f.wantChanges(old, Request{}, "memory: 3g, in place of 8g")
	f.wantSaid("as if given with --image, --network, --allow, --mount, --env, --wd, --cpus, --label")
	f.wantChanges(box, Request{}, "env: removes A", "env")
}

func TestARebuildOpensNothingUnasked(t *testing.T) {
	f := newFixture(t, nil)
	keys, aws := filepath.Dir(f.write("user/.ssh/id", "")), filepath.Dir(f.write("user/.aws/credentials", ""))
	data := filepath.Dir(f.write("data/file", ""))
	f.configure("network: {mode: none}\nroot: read-only")
	mounts := []string{keys + ":/keys:ro", data + ":/data"}
	old := f.store(Request{Name: "box", Mounts: mounts, AllowDangerousMount: true})
	f.configure("")
	f.wantChanges(old, Request{}, "")
	f.wantSaid("keeps the network mode none")
	f.wantChanges(old, Request{Network: network.HostOnly}, "network: host-only, in place of none")

	more := Request{Mounts: []string{aws + ":/aws:ro"}}
	_, err := f.tryAgain(old, more)
	f.wantError(err, hostpath.CodeDangerous, "AWS")
	more.AllowDangerousMount = true
	f.wantChanges(old, more, "mounts: adds "+aws+":/aws:ro")

	worktreetest.NoError(t, os.RemoveAll(data))
	worktreetest.NoError(t, os.Symlink(aws, data))
	_, err = f.tryAgain(old, Request{})
	f.wantError(err, fault.Refused, "through a symlink")
}

func TestTheProjectsSettingsComeFromTheBranchThatWasStartedFrom(t *testing.T) {
	f := newFixture(t, contents{config.ProjectFile: "network: {deny: [denied.test]}"})
	f.sh("git tag v1")
	old, pinned := f.store(Request{Name: "box"}), f.store(Request{Name: "pinned", From: "v1"})
	f.write("foundry/worktrees/box/"+config.ProjectFile, "env: {AGENT: x}")
	f.write("app/"+config.ProjectFile, "env: {NEW: x}\nnetwork: {deny: [denied.test], allow: [more.test]}")
	tip := f.sh("git commit -qam second; git rev-parse HEAD; git checkout -q v1")

	box := f.wantChanges(old, Request{}, "env: adds NEW")
	f.wantSaid("left out until you pass --trust")
	f.wantSaid("the sandbox's own .foundry.yaml is not used")
	f.equal("the commits", []string{box.Base, box.SettingsCommit()}, []string{old.Base, tip})
	f.wantChanges(box, Request{Trust: true}, "allow: adds more.test")
	f.wantChanges(pinned, Request{}, "")

	worktreetest.NoError(t, os.RemoveAll(f.checkout))
	f.wantChanges(box, Request{}, "")
	f.wantSaid("the project's settings are still those of " + tip[:10])
}

func TestAnImageThatTheRepositoryMayHaveNamedIsNotTakenForTheUsers(t *testing.T) {
	f := newFixture(t, contents{config.ProjectFile: "image: theirs"})
	f.addImage("theirs")
	old := f.store(Request{Name: "box"})
	old.Flags = nil
	f.wantIn(string(f.wantChanges(old, Request{}, "").Flags), "theirs", false)

	f.env["FOUNDRY_IMAGE"] = "usual"
	_, err := f.tryAgain(old, Request{})
	f.wantError(err, fault.Refused, "who chose its image")
	_, err = f.tryAgain(old, Request{}, "image")
	worktreetest.NoError(t, err)
}
