//go:build acceptance

package acceptance

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestEachInstallWorksWithTheCheckoutGone(t *testing.T) {
	w := newBareWorld(t)
	const version = "v1.2.3-rc1"
	// The project as it stands, so that uncommitted work is tested too.
	project, err := filepath.Abs("..")
	check(t, err)
	builder := *w
	builder.env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+w.path("home/.gitconfig"), "GOBIN="+w.path("gobin"))
	builder.in(project).must("sh", "-ec", `
		git init -q --bare "$1"
		git --git-dir "$1" --work-tree . add --all
		git --git-dir "$1" --work-tree . commit -qm release
		git --git-dir "$1" tag "$3"
		git clone -q "file://$1" "$2"`, "sh", w.path("project.git"), w.path("clone"), version)
	clone := builder.in("clone")
	commit := clone.git("rev-parse", "--short", "HEAD")
	clone.must("make", "dist", "PLATFORMS=linux/"+runtime.GOARCH)
	clone.with("CGO_ENABLED", "1").must("go", "install", "-buildvcs=auto", "./cmd/foundry")
	w.must("sh", "-ec", `
		(cd clone/dist && sha256sum --check checksums.txt)
		mkdir archive links
		tar -xzf clone/dist/*.tar.gz -C archive --strip-components 1
		ln -s ../archive/foundry links/foundry
		dpkg-deb -x clone/dist/*.deb root`)
	w.equal("the package", w.must("sh", "-c", "dpkg-deb --show clone/dist/*.deb"), "foundry\t1.2.3~rc1")
	w.contains("the man page", w.must("zcat", "root/usr/share/man/man1/foundry.1.gz"), "foundry new")
	w.must("rm", "-rf", "clone", "project.git")

	w.copyRelayModules()
	w.setenv("GOCACHE", builder.must("go", "env", "GOCACHE"))
	site := w.serveTLS(reply("hello"), "site.test")
	w.configure("network: {connect_to: {site.test: %q}}", site.addr())
	repo := w.repo("app")
	for _, folder := range []string{"root/usr/bin", "links", "gobin"} {
		user := w.in(repo)
		user.bin = w.path(folder + "/foundry")
		if slices.Contains([]string{"root/usr/bin", "links"}, folder) {
			// A package needs no Go, so here is one that fails.
			check(t, os.Chmod(w.write("no-go/go", "#!/bin/sh\nexit 1\n"), 0o755))
			user.setenv("PATH", w.path("no-go")+":/usr/bin:/bin")
		}
		w.contains(folder+"'s version", user.foundry("version"), version, commit)
		box := user.create("--allow", "site.test")
		user.sh(box.Name, "curl -fsS https://site.test >reply.txt; git add .; git commit -qm reply")
		w.equal(folder+"'s commit", w.in(box.Worktree).git("show", "HEAD:reply.txt"), "hello")
		user.foundry("destroy", box.Name)
		w.must("rm", "-r", w.home.Cache("relay"))
	}
}

func TestAPlainInstallWorksForAnyUser(t *testing.T) {
	w := newBareWorld(t)
	w.use(variant{cgo: true})
	site := w.serve(reply("site"))
	w.configure("network: {connect_to: {site.test: %q}}", site.addr())
	repo := w.repo("app")
	w.copyRelayModules()
	w.copyCompiledStandardLibrary()
	w.runAsUser(54321)

	box := w.create(repo, "--allow", "site.test")

	w.equal("the user inside", w.sh(box.Name, "id -u"), "54321")
	w.equal("an allowed site", w.sh(box.Name, "curl -fsS http://site.test"), "site")
	w.sh(box.Name, `echo new >new.txt; git add .; git commit -qm mine; touch "$HOME/note"`)
	w.foundry("stop", box.Name)
	w.foundry("start", box.Name)
	w.equal("the host's last commit", w.in(box.Worktree).git("log", "-1", "--format=%s"), "mine")
	w.equal("files that are not the caller's", w.must("find", string(w.home), "!", "-uid", "54321"), "")
	w.foundry("destroy", box.Name)
	w.wantNothingLeft()
}

// copyRelayModules gives the world what `go install` would have downloaded.
func (w *world) copyRelayModules() {
	w.t.Helper()
	const goModFiles = "{{with .Module}}{{if not .Main}}{{.GoMod}}{{end}}{{end}}"
	out, err := exec.Command("go", "list", "-deps", "-f", goModFiles, "../cmd/foundry-relay").Output()
	check(w.t, err)
	for goMod := range strings.FieldsSeq(string(out)) {
		downloads, module, _ := strings.Cut(filepath.Dir(goMod), "/cache/download/")
		w.in(downloads+"/cache/download").
			must("sh", "-ec", `mkdir -p "$2"; cp -r --parents "$1" "$2"`, "sh", module, w.path("modules"))
	}
	w.setenv("GOPROXY", "file://"+w.path("modules"))
	w.setenv("GOSUMDB", "off")
	w.setenv("GOFLAGS", "-modcacherw")
}

// copyCompiledStandardLibrary spares the world's Go half a minute, and leaves it the relay's own packages to compile.
// In Go's cache a package is a file ID-d, and a file NAME-a holds that ID.
func (w *world) copyCompiledStandardLibrary() {
	w.t.Helper()
	cmd := exec.Command("sh", "-ec", `
		packages=$(CGO_ENABLED=0 go list -deps -export -f '{{if .Standard}}{{.Export}}{{end}}' ../cmd/foundry-relay |
			sed 's,.*/\(../\),\1,')
		mkdir -p "$0"; cd "$(go env GOCACHE)"
		names=$(echo "$packages" | sed 's,.*/,,; s/-d$//' | grep -rlFf - --include='*-a' .)
		cp --parents $packages $names "$0"`, w.path("home/.cache/go-build"))
	if out, err := cmd.CombinedOutput(); err != nil {
		w.t.Fatalf("%v: %s", err, out)
	}
}
