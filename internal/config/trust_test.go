package config

import (
	"io/fs"
	"os"
	"testing"

	"foundry/state"
)

func TestRepositoryNarrowsButDoesNotWiden(t *testing.T) {
	env := userEnv(t, "network: {mode: host-only}\nresources: {cpus: 0}")
	repo := Repo{Project: []byte(`
network: {mode: limited, allow: [a.example], deny: [b.example]}
resources: {memory: 16g, cpus: 2, pids: 0}
mounts: [/etc:/e]
credentials: [{env: K, hosts: [a.example]}]
`), Checkout: checkout(t, "resources: {memory: 1g, cpus: 3}\ncopies: [/x]\ninclude: [.env]")}
	result := resolve(t, env, repo, false)
	same(t, lines(result.Values), []string{
		"local resources.memory=1g", "project resources.cpus=2", "user network.mode=host-only",
		"project network.deny=b.example",
	})
	same(t, lines(result.Withheld), []string{
		"project network.mode=limited", "project network.allow=a.example", "project resources.memory=16g",
		"project resources.pids=0",
		"project mounts=/etc:/e", `project credentials={env: "K", hosts: ["a.example"]}`, "local resources.cpus=3",
		"local copies=/x", "local include=.env",
	})
	c := result.Config
	same(t, len(c.Mounts)+len(c.Copies)+len(c.Include)+len(c.Credentials)+len(c.Network.Allow), 0)
	c = resolve(t, env, repo, true).Config
	same(t, len(c.Mounts)+len(c.Copies)+len(c.Include)+len(c.Credentials)+len(c.Network.Allow), 5)
	same(t, c.Resources, Resources{Memory: 1 << 30, CPUs: 3})
	same(t, resolve(t, env, Repo{Project: []byte("network: {mode: none}")}, false).Config.Network.Mode, "none")
}

func TestUserOnlyKeys(t *testing.T) {
	for _, text := range []string{
		"network: {connect_to: {a.example: 'b.example:1'}}", "network: {pool: 10.0.0.0/8}", "trash: {keep: 1s}",
		"build: {network: host}",
	} {
		resolve(t, userEnv(t, text), Repo{}, false)
		for _, repo := range []Repo{{Project: []byte(text)}, {Checkout: checkout(t, text)}} {
			_, err := Load(userEnv(t, ""), repo)
			expect(t, err, ".yaml:1:", "your own config file")
		}
	}
	_, err := Load(userEnv(t, ""), Repo{Project: []byte("include: [.env]")})
	expect(t, err, LocalFile)
}

func TestRelativePathWithoutCheckoutFailsOnlyWhenTrusted(t *testing.T) {
	layers, err := Load(userEnv(t, ""), Repo{Project: []byte("mounts: [data:/data]")})
	must(t, err)
	_, err = layers.Resolve(false)
	must(t, err)
	_, err = layers.Resolve(true)
	expect(t, err, ".foundry.yaml:1", "clone the repository")
}

func TestTrustCoversSettingsAndTheirFiles(t *testing.T) {
	const project = "mounts: [data:/data]\ncredentials: [{env: K, hosts: [a.example], " +
		"from: {command: [sh, ./key.sh]}}]\n"
	type world struct {
		repo  Repo
		base  map[string]string
		trust Trust
	}
	writeLocal := func(w *world, text string) { write(t, w.repo.Checkout+"/"+LocalFile, text) }
	for name, c := range map[string]struct {
		change  func(*world)
		trusted bool
	}{
		"nothing":            {func(*world) {}, true},
		"a comment":          {func(w *world) { w.repo.Project = []byte("# hi\n" + project) }, true},
		"a narrowing key":    {func(w *world) { writeLocal(w, "network: {deny: [b.example]}") }, true},
		"another grant":      {func(w *world) { must(t, w.trust.Add(t.Context(), Request{{}})) }, true},
		"a new host":         {func(w *world) { writeLocal(w, "network: {allow: [b.example]}") }, false},
		"the base's script":  {func(w *world) { w.base["key.sh"] = "other" }, false},
		"the script on disk": {func(w *world) { write(t, w.repo.Checkout+"/key.sh", "other") }, false},
		"a symlinked source": {func(w *world) { must(t, os.Symlink("/etc", w.repo.Checkout+"/data")) }, false},
		"the repository":     {func(w *world) { w.trust.Repo = "other" }, false},
		"a revocation": {func(w *world) {
			revoked, err := w.trust.Revoke(t.Context())
			must(t, err)
			same(t, revoked, true)
		}, false},
	} {
		w := world{
			base: map[string]string{"key.sh": "echo"}, trust: Trust{Home: state.Home(t.TempDir()), Repo: "host/repo"},
		}
		w.repo = Repo{Project: []byte(project), Checkout: t.TempDir(), ReadBase: func(name string) ([]byte, error) {
			if text, ok := w.base[name]; ok {
				return []byte(text), nil
			}
			return nil, fs.ErrNotExist
		}}
		write(t, w.repo.Checkout+"/key.sh", "echo")
		layers, err := Load(userEnv(t, ""), w.repo)
		must(t, err)
		request, err := layers.Request()
		must(t, err, w.trust.Add(t.Context(), request))

		c.change(&w)
		layers, err = Load(userEnv(t, ""), w.repo)
		must(t, err)
		result, err := w.trust.Resolve(layers)
		must(t, err)
		trusted := len(result.Withheld) == 0
		if trusted != c.trusted || (len(result.Config.Credentials) == 1) != c.trusted {
			t.Errorf("after %s: trusted is %t, with credentials %v", name, trusted, result.Config.Credentials)
		} else if trusted {
			same(t, result.Config.Credentials[0].From.Command, []string{"sh", w.repo.Checkout + "/key.sh"})
		}
	}
}
