package plan

import (
	"testing"

	"foundry/internal/hostpath"
	"foundry/internal/record"
)

func TestARepositoryCanOnlyTightenTheRoot(t *testing.T) {
	for _, c := range []struct{ user, repository, want string }{
		{"", "root: writable", "writable"}, {"", "root: read-only", "read-only"},
		{"root: read-only", "root: writable", "read-only"},
	} {
		t.Run(c.user+" and "+c.repository, func(t *testing.T) {
			f := newFixture(t, contents{".foundry.yaml": c.repository})
			delete(f.env, "FOUNDRY_ROOT")
			f.configure(c.user)
			f.equal("the root", string(f.plan(Request{Trust: true}).Config.Root), c.want)
		})
	}
}

func TestOnlyMountsThatCouldBeLedAstrayNeedAnImageOfTheirOwn(t *testing.T) {
	nameWith := func(targets ...string) string {
		box := &record.Sandbox{}
		for _, target := range targets {
			box.Settings.Mounts = append(box.Settings.Mounts, hostpath.Mount{Target: target})
		}
		return openedName(box, openingOf(box, Runtime{}))
	}
	if nameWith("/data", "/data/a/b", "/opt/tools", "/home/dev/a/b", "/workspace/a/b", "/tmp/a/b") != nameWith() {
		t.Error("ordinary mounts take another image")
	}
	for _, target := range []string{"/opt/a/b", "/etc/localtime", "/lib64/x"} {
		if nameWith(target) == nameWith() {
			t.Errorf("the way to %s is not kept", target)
		}
	}
}
