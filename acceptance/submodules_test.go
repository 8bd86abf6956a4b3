//go:build acceptance

package acceptance

import (
	"net/http"
	"strings"
	"testing"
)

// submoduleFunc defines `submodule PATH URL COMMIT` for a script: it commits a submodule, and fetches nothing.
const submoduleFunc = `submodule() {
	git config -f .gitmodules "submodule.$1.path" "$1"; git config -f .gitmodules "submodule.$1.url" "$2"
	git update-index --add --cacheinfo "160000,$3,$1"; git add .gitmodules; git commit -qm "$1"; mkdir -p "$1"
}
`

func (w *world) addSubmodule(repo, path, url, commit string) {
	w.t.Helper()
	w.in(repo).must("sh", "-ec", submoduleFunc+`submodule "$@"`, "sh", path, url, commit)
}

func TestASubmoduleThatIsAPathWaitsForTrust(t *testing.T) {
	w := newWorld(t)
	app, other, deep := w.repo("app"), w.repo("other"), w.repo("deep")
	w.addSubmodule(other, "inner", deep, w.git("-C", deep, "rev-parse", "main"))
	w.git("-C", other, "tag", "-am", "one", "v1")
	w.addSubmodule(app, "lib", other, w.git("-C", other, "rev-parse", "main"))
	// A clone that merely lies in the checkout needs trust too.
	w.git("clone", "-q", deep, app+"/private")
	w.addSubmodule(app, "private", "../nowhere", w.git("-C", deep, "rev-parse", "main"))

	r := w.try("new", app, "--name", "wary")
	w.contains("new", r.stderr, other, app+"/private", "--trust")
	w.equal("what came in", w.sh("wary", "find lib private -mindepth 1; test ! -e /foundry/git/modules"), "")

	w.contains("trust", w.try("trust", app, "--yes").stderr, "lib: "+other, "lib/inner: "+deep)
	w.create(app, "--name", "box")
	w.equal("the submodules",
		w.sh("box", "cat lib/README.md lib/inner/README.md private/README.md"), "hello\nhello\nhello")
	w.equal("its tag", w.sh("box", "cd lib; git fsck; git describe"), "v1")
	unreached := w.git("-C", other, "rev-parse", "feature")
	objects := w.sh("box", "git -C lib cat-file --batch-all-objects --batch-check")
	if strings.Contains(objects, unreached) {
		t.Errorf("the submodule has a commit that its own doesn't reach:\n%s", objects)
	}
}

func TestAnotherOwnersRepositoryWaitsForTrust(t *testing.T) {
	w := newWorld(t)
	app, lib := w.repo("app"), w.repo("lib")
	commit := w.git("-C", lib, "rev-parse", "main")
	server := w.privateRemote(lib)
	largeFiles := w.serveTLS(http.NotFoundHandler())
	w.git("clone", "-q", "--bare", lib, w.path("remotes/stranger/secret.git"))
	w.addSubmodule(app, "ours", "../lib", commit)
	w.addSubmodule(app, "theirs", "../../stranger/secret", commit)
	w.in(app).must("sh", "-ec", `git remote add origin "$1"; git lfs install --skip-repo; git lfs track '*.dat'
		git config -f .lfsconfig lfs.url "$2"; echo large >a.dat; git add .; git commit -qm lfs`,
		"sh", server.URL+"/owner/app", largeFiles.URL)

	r := w.try("new", app, "--name", "wary")
	w.contains("new", r.stderr, server.URL+"/stranger/secret", largeFiles.URL, "--trust")
	w.equal("what came in", w.sh("wary", "cat ours/README.md a.dat; ls theirs"), "hello\nlarge")
	for _, request := range append(server.requests(), largeFiles.requests()...) {
		if !strings.HasPrefix(request.URL.Path, "/owner/lib") {
			t.Errorf("with no trust, a server saw %s", request.URL)
		}
	}

	w.in(app).must("sh", "-ec", "echo other >a.dat; git commit -qam other")
	w.create(app, "--name", "box", "--trust")
	w.equal("with trust", w.sh("box", "cat theirs/README.md"), "hello")
	if len(largeFiles.requests()) == 0 {
		t.Error("with trust, the server of .lfsconfig was not asked")
	}
}
