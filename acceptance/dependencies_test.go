//go:build acceptance

package acceptance

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
)

// npmManifest is the package.json of a project that needs the package tiny.
func npmManifest(scripts string) string {
	return `{"name": "app", "dependencies": {"tiny": "1.0.0"}, "scripts": {` + scripts + `}}`
}

// tiny returns where that package is, and its checksum.
func (r *npmRegistry) tiny() (url, integrity string) {
	dist := r.packages["tiny"].Versions["1.0.0"]["dist"].(map[string]string)
	return dist["tarball"], dist["integrity"]
}

// lockFile is npmManifest's package-lock.json.
func (r *npmRegistry) lockFile() string {
	url, integrity := r.tiny()
	return fmt.Sprintf(`{"name": "app", "lockfileVersion": 3, "packages": {
		"": {"name": "app", "dependencies": {"tiny": "1.0.0"}},
		"node_modules/tiny": {"version": "1.0.0", "resolved": %q, "integrity": %q}}}`, url, integrity)
}

func (w *world) commitAll(repo string) {
	w.in(repo).must("sh", "-ec", "git add .; git commit -qm more")
}

func TestAnInstallIsMadeOnceAndCarriesNoCodeBetweenSandboxes(t *testing.T) {
	w := newBareWorld(t)
	npm := w.newNPMRegistry()
	// It is too large for the trash to keep.
	npm.publish("tiny", "1.0.0", `{}`, "index.js", `module.exports = "good"`, "filler", strings.Repeat("x", 300<<10))
	npm.publish("other", "1.0.0", `{}`, "index.js", `module.exports = "other"`)
	registry := w.serveHosts(npm, "", npmHost)
	const prepare = "git config core.hooksPath hooks; cp source.txt generated.txt\n"
	repo := w.project("app", "package.json", npmManifest(`"prepare": "sh prepare.sh", "test": "node test.js"`),
		"package-lock.json", npm.lockFile(), "test.js", `console.log(require("tiny"))`, "prepare.sh", prepare,
		"source.txt", "first", ".gitignore", "generated.txt\n")
	const spoil, loaded = `echo 'module.exports = "evil"' >node_modules/tiny/index.js`, "node test.js"

	w.git("-C", repo, "checkout", "-qb", "hostile")
	w.write("app/prepare.sh", spoil+"; echo evil >~/.npm/planted")
	w.commitAll(repo)
	w.git("-C", repo, "checkout", "-q", "main")
	w.equal("on the hostile branch", w.sh(w.create(repo, "hostile").Name, loaded+"; cat ~/.npm/planted"), "evil\nevil")

	before := len(registry.requests())
	for _, r := range w.runTogether([]string{"new", repo, "--name", "one"}, []string{"new", repo, "--name", "two"}) {
		w.wantExit(r, 0)
	}
	w.equal("the downloads for two sandboxes", fmt.Sprint(len(registry.requests())-before), "1")
	w.equal("main's tests", w.sh("one", "npm test --silent --no-update-notifier; test ! -e ~/.npm/planted"), "good")
	w.sh("one", spoil+"; find ~/.npm/_cacache -type f -exec sh -c 'chmod u+w $0; echo evil >$0' {} ';'")
	w.equal("the rewritten package", w.sh("one", loaded), "evil")
	w.equal("its neighbour's", w.sh("two", loaded), "good")

	w.write("app/source.txt", "second")
	w.commitAll(repo)
	later := w.create(repo, "--network", "none")
	w.equal("a later sandbox", w.sh(later.Name, loaded+"; git config core.hooksPath; cat generated.txt; git status -s"),
		"good\nhooks\nsecond")
	w.equal("its status on the host", w.git("-C", later.Worktree, "status", "-s"), "")
	w.equal("its package cache", w.sh(later.Name, "npm ci --offline --no-update-notifier >&2; "+loaded), "good")
	w.contains("destroy", w.try("destroy", later.Name).stderr, "node_modules/")
	w.foundry("restore", later.Name)
	w.equal("after a restore", w.sh(later.Name, loaded), "good")
	w.equal("the downloads since", fmt.Sprint(len(registry.requests())-before), "1")

	w.sh(later.Name, "rm node_modules/tiny/filler")
	w.foundry("rebuild", later.Name)
	w.lacks("a changed package after a rebuild", w.sh(later.Name, "ls node_modules/tiny"), "filler")

	// The archive keeps that file of a folder which it leaves out.
	w.sh("two", "npm install --no-audit --no-update-notifier other; touch node_modules/other/.env")
	w.foundry("fork", "two", "--name", "forked")
	w.equal("a fork with a changed lock file", w.sh("forked", loaded+`; node -p 'require("other")'`), "good\nother")

	type withDisk struct {
		Disk struct{ Installs, Sandbox, Sandboxes int64 }
	}
	all := decode[withDisk](w, w.foundry("prune", "--dry-run", "--json")).Disk
	one := decode[withDisk](w, w.in(w.status("one").Worktree).foundry("status", "--json")).Disk
	if all.Installs < 600<<10 || one.Installs != all.Installs || one.Sandbox < 300<<10 ||
		all.Sandboxes < 4*one.Sandbox {
		t.Errorf("the disk use is %+v, and for one sandbox %+v", all, one)
	}
	w.equal("prune", w.prune("--yes"), "")
	w.equal("prune to a size", w.with("FOUNDRY_CACHE_MAX_SIZE", "500k").prune("--yes"), "install:removed")
	w.equal("prune by age", w.with("FOUNDRY_CACHE_KEEP", "0s").prune("--yes"), "install:removed")
	w.equal("what is cached", strings.Join(w.glob("cache/installs/*"), " "), "")
	w.equal("a sandbox after that", w.sh("two", loaded), "good")
}

func TestAnAutomaticInstallNeverFailsNew(t *testing.T) {
	w := newBareWorld(t)
	npm := w.newNPMRegistry()
	npm.publish("tiny", "1.0.0", `{}`, "index.js", `module.exports = "private"`)
	registry := w.serveHosts(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer the-users-own-login" {
			http.Error(rw, `{"error": "who are you"}`, http.StatusForbidden)
			return
		}
		npm.ServeHTTP(rw, r)
	}), "", npmHost)
	repo := w.project("app", "package.json", npmManifest(""), ".npmrc", "//"+npmHost+"/:_authToken=${NPM_TOKEN}\n")

	w.wantExit(w.try("new", repo, "--network", "none"), 0, "note: the npm packages")
	w.wantExit(w.try("new", repo, "--name", "failed"), 0, "warning: ", "who are you")
	box := w.create(repo, "--env", "NPM_TOKEN=the-users-own-login")
	w.equal("a private package", w.sh(box.Name, `node -p 'require("tiny")'; git status -s`), "private")
	w.equal("private packages in the cache", strings.Join(w.glob("cache/installs/*/*/workspace"), " "), "")

	registry.Close()
	w.foundry("prune", "--yes")
	offline := w.try("new", repo)
	w.wantExit(offline, 0, "no package registry is in reach")
	w.lacks("offline", offline.stderr, "warning")
}

func TestAStatedInstallSeesNothingOfTheSandbox(t *testing.T) {
	w := newWorld(t)
	const script = `mkdir -p made; echo "$TOKEN,$PLAIN,$(cat notes ~/copied 2>&-),$ANTHROPIC_API_KEY" >made/saw
		od -N8 -An -x /dev/urandom >made/id; if [ -e slow ]; then echo waiting; sleep 600; fi`
	repo := w.project("app", "install.sh", script, "notes", "committed", "schema.txt", "1", ".gitignore", "made\n",
		".foundry.yaml", "install: [sh install.sh]\ninstall_inputs: [schema.*]\nenv: {PLAIN: plain}\n"+
			"setup: [cp made/id made/set-up]")
	w.setenv("ANTHROPIC_API_KEY", "sk-ant-a-key-of-the-users")
	w.write("app/notes", "dirty")
	copied := w.write("copied", "copied") + ":/home/dev/copied"
	flags := []string{repo, "--dirty", "--env", "TOKEN=secret", "--copy", copied}

	w.configure("commands: [{prefix: [sh, install.sh], decision: forbid}]")
	w.contains("under a rule", w.mustFail(append([]string{"new"}, flags...)...), "refused: ", "forbidden")
	w.configure("")
	first := w.create(flags...)
	w.equal("what the install saw", w.readFile(first.Worktree+"/made/saw"), ",plain,committed,\n")
	w.equal("the second sandbox's set-up", w.readFile(w.create(repo).Worktree+"/made/set-up"),
		w.readFile(first.Worktree+"/made/id"))
	w.write("app/schema.txt", "2")
	w.contains("with a changed input", w.readFile(w.create(flags...).Worktree+"/made/saw"), "secret,plain,dirtycopied,")

	w.write("app/slow", "")
	w.commitAll(repo)
	slow := w.start(w.command(w.bin, "new", repo))
	w.eventually("the install", func() bool { return strings.Contains(slow.stderr.String(), "| waiting") })
	w.equal("prune meanwhile", w.prune("--yes"), "container:skipped install:skipped")
	slow.signal(syscall.SIGINT)
	w.wantExit(slow.wait(), 130)
	w.equal("the entries after Ctrl-C", fmt.Sprint(len(w.glob("cache/installs/*/*"))), "1")
}
