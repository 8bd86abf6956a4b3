//go:build acceptance

package acceptance

import (
	"bytes"
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
)

// repo makes a repository with README.md and src/app.txt on main, and a branch
// "feature" that adds feature.txt. It returns the path.
func (w *world) repo(name string) string {
	w.t.Helper()
	dir := w.path(name)
	w.write(filepath.Join(dir, "README.md"), "hello\n")
	w.write(filepath.Join(dir, "src/app.txt"), "app\n")
	w.in(dir).must("sh", "-ec", `
		git init -q; git add .; git commit -qm first
		git checkout -qb feature; echo feature >feature.txt; git add .; git commit -qm feature
		git checkout -q main`)
	return dir
}

// gitBackend serves a bare copy of repo, remotes/owner/NAME.git, at
// /owner/NAME and /owner/NAME.git. It accepts pushes.
func (w *world) gitBackend(repo string) http.Handler {
	w.t.Helper()
	bare := w.path("remotes/owner/" + filepath.Base(repo) + ".git")
	w.git("clone", "-q", "--bare", "--config", "http.receivepack=true", repo, bare)
	git, err := exec.LookPath("git")
	check(w.t, err)
	backend := &cgi.Handler{
		Path:   git,
		Args:   []string{"http-backend"},
		Env:    []string{"GIT_PROJECT_ROOT=" + w.path("remotes"), "GIT_HTTP_EXPORT_ALL=1"},
		Stderr: w.t.Output(),
	}
	return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		// CGI takes no chunked body, and git sends large ones that way.
		body, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(rw, err.Error(), http.StatusBadRequest)
			return
		}
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		backend.ServeHTTP(rw, r)
	})
}

// remote serves a copy of repo over https on loopback, and returns its URL.
func (w *world) remote(repo string) string {
	w.t.Helper()
	return w.serveTLS(w.gitBackend(repo)).URL + "/owner/" + filepath.Base(repo)
}

// tool returns the host path of a program from scripts/tools.
func (w *world) tool(name string) string {
	w.t.Helper()
	path := filepath.Join(os.Getenv("FOUNDRY_TEST_TOOLS"), "bin", name)
	if _, err := os.Stat(path); err != nil {
		w.t.Fatalf("%v\nhint: run `scripts/tools %s`", err, name)
	}
	return path
}

// toolMount is the flag for `new` that puts an agent, or gh, on the sandbox's PATH.
func (w *world) toolMount(name string) string {
	w.t.Helper()
	return "--mount=" + filepath.Dir(filepath.Dir(w.tool(name))) + ":/opt/tools:ro"
}

// project makes a repository of files, given as name, content, name, content.
func (w *world) project(name string, files ...string) string {
	w.t.Helper()
	for i := 0; i < len(files); i += 2 {
		w.write(name+"/"+files[i], files[i+1])
	}
	w.in(name).must("sh", "-ec", "git init -q; git add .; git commit -qm files")
	return w.path(name)
}
