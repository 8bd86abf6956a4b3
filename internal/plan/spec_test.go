package plan

import (
	"net/netip"
	"os"
	"slices"
	"testing"

	"foundry/internal/backend"
	"foundry/internal/files"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/worktree/worktreetest"
)

func TestTheMainContainerWritesOnlyItsWorkAndWhatTheUserMounts(t *testing.T) {
	f := newFixture(t, nil)
	f.configure("volumes: [cache]\nresources: {memory: 1g}\n" +
		"services: {db: {image: usual, mem_limit: 8g, volumes: [/data, ./db.conf:/etc/db.conf]}}")
	f.write("user/.config/foundry/db.conf", "")
	p := f.plan(mounting("box", f.write("data/in", "")+":/in:ro", f.write("data/out", "")+":/out:rw"))
	p.Box.ID = "0123"
	spec := Spec(p.Box, p.Runtime)
	access := map[bool][]string{}
	for _, mount := range spec.Main.Mounts {
		access[mount.ReadOnly] = append(access[mount.ReadOnly], mount.Target)
	}
	want := []string{"/workspace", "/foundry/git", "/home/dev", "/out", "/workspace/cache"}
	f.equal("the writable mounts", access[false], want)
	f.equal("whether the host's .git is covered", slices.Contains(access[true], "/workspace/.git"), true)
	f.wantIn(spec.Main.Env["NO_PROXY"], ",db,", true)

	db := spec.Services[0]
	f.equal("the service's memory", db.Limits.Memory, int64(1<<30))
	copied := backend.Mount{Source: p.Box.Path("services/db-0"), Target: "/etc/db.conf", ReadOnly: true}
	copied.File = true
	f.equal("the service's file", db.Mounts[0], copied)
	f.equal("the volumes", len(spec.Volumes), 2)
	p.Box.ID = "4567"
	for _, volume := range Spec(p.Box, p.Runtime).Volumes {
		f.equal("whether another sandbox shares "+volume, slices.Contains(spec.Volumes, volume), false)
	}

	f.equal("a command's PATH", CommandEnvironment(p.Box, p.Runtime.image, []string{"A=$PATH", "PATH=/own:$PATH"}),
		[]string{"A=$PATH", "PATH=/own:" + spec.Main.Env["PATH"]})
}

func TestASandboxKeepsItsSubnetWhileThatIsFree(t *testing.T) {
	f := newFixture(t, nil)
	box := f.plan(Request{}).Box
	pick := func(refused ...netip.Prefix) netip.Prefix {
		subnet, err := FreeSubnet(t.Context(), box, f.fake, refused)
		worktreetest.NoError(t, err)
		f.equal("whether it is in the pool", box.Settings.Pool.Overlaps(subnet), true)
		return subnet
	}
	box.Subnet = pick(pick())
	f.equal("the subnet while it is free", pick(), box.Subnet)
	f.equal("whether it stays once it is refused", pick(box.Subnet) == box.Subnet, false)
}

func TestTheSandboxsUserHasAnAccount(t *testing.T) {
	const file = "root:x:0:0\nnode:x:1000:1000\ndev:x:5:5\nbroken\n"
	for id, want := range map[int]string{1000: "new\nroot:x:0:0\n", 0: "new\nroot:x:0:0\nnode:x:1000:1000\n"} {
		if got := string(withAccount(file, id, "new")); got != want {
			t.Errorf("for the id %d: got %q, want %q", id, got, want)
		}
	}
}

func TestTheFilesThatFoundryWritesForASandbox(t *testing.T) {
	f := newFixture(t, nil)
	f.env["SSL_CERT_FILE"] = f.write("roots.pem", "")
	f.sh("git config user.name Ada; git config user.email ada@example.test; git remote add fork ../fork")
	box := f.store(Request{Name: "box"})
	read := func(path string) string {
		text, err := os.ReadFile(path)
		worktreetest.NoError(t, err)
		return string(text)
	}
	runtime, err := PrepareRuntime(t.Context(), box, f.plan(Request{}).Config)
	worktreetest.NoError(t, err)
	runtime.Engine.Rootless = true
	worktreetest.NoError(t, RenderEtc(box, runtime))
	f.equal("passwd", read(box.Path(record.EtcFolder, record.PasswdFile)),
		"dev:x:0:0::/home/dev:/bin/sh\nroot:x:0:0::/root:/bin/sh\n")
	bundle := read(box.Path(record.EtcFolder, record.CAFile))
	f.wantIn(bundle, "BEGIN CERTIFICATE", true)
	f.wantIn(bundle, "PRIVATE KEY", false)

	seed, err := f.plan(Request{}).Seed()
	worktreetest.NoError(t, err)
	f.wantIn(string(seed.Home[".npmrc"].Content), hostRegistry, true)
	f.wantSaid("git push fork HEAD")

	bashrc := f.write("foundry/sandboxes/box/guest/home/.bashrc", "the agent's")
	worktreetest.NoError(t, RestoreDotfiles(t.Context(), box, safefs.Dir(box.HomeDir())))
	f.wantIn(read(box.HomeDir()+"/"+files.Gitconfig), "ada@example.test", true)
	f.equal(".bashrc", read(bashrc), "the agent's")
}
