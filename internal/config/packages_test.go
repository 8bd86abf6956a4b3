package config

import (
	"fmt"
	"testing"

	"foundry/state"
)

func inPackage(top, folder, text string) Repo {
	return Repo{Project: []byte(top), Packages: []PackageFiles{{Folder: folder, Project: []byte(text)}}}
}

func TestAPackageAddsButDropsNoRuleEvenWithTrust(t *testing.T) {
	repo := inPackage(`
network: {mode: host-only, deny: [a.example]}
resources: {memory: 2g, cpus: 2}
root: read-only
filesystem: {deny_read: [keys]}
permissions: {deny: [Edit(./gen)]}
credentials: [{env: K, hosts: [k.example], requests_per_minute: 1}]
git: {protected_paths: [deploy]}`, "web/[id]", `
network: {mode: limited, allow: [b.example], deny: []}
resources: {memory: 4g, cpus: 1}
root: writable
workdir: elsewhere
volumes: [node_modules, /cache]
filesystem: {deny_read: [keys, ~/x], allow_read: [../../keys]}
permissions: {deny: [Edit(./gen)], allow: [Read(~/.ssh)]}
credentials: [{env: K, hosts: [other.example]}]
git: {protected_paths: [/deploy], unprotected_paths: [Jenkinsfile], unprotected_branches: [main]}`)
	result := resolve(t, userEnv(t, ""), repo, true)
	c, rules := result.Config, result.PathRules()
	same(t, fmt.Sprint(c.Network.Mode, c.Network.Allow, c.Network.Deny), "host-only[b.example] [a.example]")
	same(t, c.Resources, Resources{Memory: 2 << 30, CPUs: 1, PIDs: 8192})
	same(t, []string{string(c.Root), c.Workdir}, []string{"read-only", ""})
	same(t, c.Volumes, []Volume{"web/[id]/node_modules", "/cache"})
	same(t, c.Git.ProtectedPaths, NamePatterns{"deploy", `web/\[id\]/deploy`})
	same(t, c.Credentials[0].Hosts, []string{"k.example"})
	same(t, fmt.Sprint(rules.DenyRead), `[{keys true} {web/\[id\]/keys true} {~/x true}]`)
	same(t, fmt.Sprint(rules.DenyWrite, rules.AllowRead), `[{./gen true} {web/\[id\]/gen true}] []`)
	var overruled []string
	for _, value := range result.Overruled {
		overruled = append(overruled, value.Key)
	}
	same(t, overruled, []string{
		"network.mode", "resources.memory", "filesystem.allow_read", "permissions.allow", "credentials",
		"git.unprotected_paths", "git.unprotected_branches",
	})
}

func TestEachFolderIsTrustedByItselfAndWhatIsNewIsMarked(t *testing.T) {
	const top, api = "network: {allow: [a.example]}", "credentials: [{env: K, hosts: [k.example], " +
		"from: {command: [sh, ../key.sh, two words]}}]\n"
	dir, trust := t.TempDir(), Trust{Home: state.Home(t.TempDir()), Repo: "shop", Location: "/src/shop"}
	load := func(repo Repo) *Layers {
		repo.Checkout = dir
		layers, err := Load(userEnv(t, ""), repo)
		must(t, err)
		return layers
	}
	waiting := func(repo Repo) (found []string) {
		result, err := trust.Resolve(load(repo))
		must(t, err)
		for _, item := range result.Withheld {
			found = append(found, fmt.Sprint(item.Key, " ", item.Status))
		}
		return found
	}
	write(t, dir+"/key.sh", "echo")
	same(t, waiting(inPackage(top, "api", api)), []string{"network.allow new", "credentials new"})
	request, err := load(inPackage(top, "api", api)).Request()
	must(t, err, trust.Add(t.Context(), request))
	same(t, request[1].Runs, []string{"sh " + dir + "/api/../key.sh 'two words'"})

	same(t, waiting(inPackage(top, "api", api)), nil)
	same(t, waiting(Repo{Project: []byte(top)}), nil)
	same(t, waiting(inPackage(top, "web", api)), []string{"credentials new"})
	same(t, waiting(inPackage(top, "api", api+"packages: [jq]")), []string{"credentials unchanged", "packages new"})
	write(t, dir+"/key.sh", "other")
	same(t, waiting(inPackage(top, "api", api)), []string{"credentials changed"})

	all, err := ListTrusted(trust.Home)
	must(t, err)
	same(t, []string{all[0].Location, all[0].Grants[1].Value.Value},
		[]string{"/src/shop", `{env: "K", from: {command: ["sh", "(hidden)"]}, hosts: ["k.example"]}`})
}

func TestTrustThatTheFirstReleaseStoredHolds(t *testing.T) {
	const project = "network: {allow: [a.example]}\nresources: {memory: 16g}\n" +
		"credentials: [{env: K, hosts: [k.example]}]\ncommands: [{prefix: [make], decision: allow}]\n"
	trust := Trust{Home: state.Home(t.TempDir()), Repo: "shop"}
	// As that release wrote it for these settings.
	write(t, trust.path(),
		`{"version": 1, "hashes": ["2872dbe52f676958c4692f8769a4e1a6bae96837d31650fb5f47d5f59d5ce367"]}`)
	layers, err := Load(userEnv(t, ""), inPackage(project, "api", "packages: [jq]"))
	must(t, err)
	result, err := trust.Resolve(layers)
	must(t, err)
	same(t, lines(result.Withheld), []string{"project packages=jq"})
	all, err := ListTrusted(trust.Home)
	must(t, err)
	same(t, all, []Trusted{{Location: "shop", Key: "shop", Grants: []Grant{}}})
}
