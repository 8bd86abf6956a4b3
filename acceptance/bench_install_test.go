//go:build acceptance

package acceptance

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
)

// realNPMProject makes a project of the packages that scripts/tools has fetched, and a registry that serves them.
func (w *world) realNPMProject(name string) (repo string, registry http.Handler, packages int) {
	fetched := w.tool("npm-project")
	type lockFile struct {
		Name            string                    `json:"name"`
		LockfileVersion int                       `json:"lockfileVersion"`
		Packages        map[string]map[string]any `json:"packages"`
	}
	lock, tarballs := decode[lockFile](w, w.readFile(fetched+"/package-lock.json")), map[string]string{}
	for folder, entry := range lock.Packages {
		integrity, _ := entry["integrity"].(string)
		sum, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(integrity, "sha512-"))
		if check(w.t, err); folder == "" {
			continue
		}
		full := folder[strings.LastIndex(folder, "node_modules/")+len("node_modules/"):]
		digits := hex.EncodeToString(sum)
		url := fmt.Sprintf("/%s/-/%s-%s.tgz", full, path.Base(full), entry["version"])
		entry["resolved"] = "https://" + npmHost + url
		tarballs[url] = filepath.Join(fetched, "cache/_cacache/content-v2/sha512", digits[:2], digits[2:4], digits[4:])
	}
	text, err := json.Marshal(lock)
	check(w.t, err)
	repo = w.project(name, "package.json", w.readFile(fetched+"/package.json"), "package-lock.json", string(text),
		".gitignore", "node_modules\n", "app.test.js", `test("it starts", () => { require("express")() })`)
	return repo, http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		http.ServeFile(rw, r, tarballs[r.URL.Path])
	}), len(lock.Packages) - 1
}

// timedReady times `new`, and runs the project's tests off the clock. The round that only warms up fills the cache.
func (w *world) timedReady(repo string) contender {
	return contender{"foundry", func() float64 {
		defer w.foundry("destroy", "--purge", "timed")
		defer w.sh("timed", "npm test")
		return milliseconds(func() { w.foundry("new", repo, "--name", "timed") })
	}}
}

// installByHand is byHand with an install. Its registry is on loopback, with neither TLS nor a gateway between.
func (w *world) installByHand(repo string, registry *server) contender {
	return contender{"`git worktree add`, `docker run -d`, `npm ci`", func() float64 {
		var id string
		defer func() {
			w.must("docker", "exec", id, "npm", "test")
			w.must("docker", "rm", "--force", id)
			w.git("-C", repo, "worktree", "remove", "--force", w.path("by-hand"))
			w.git("-C", repo, "branch", "-D", "by-hand")
		}()
		return milliseconds(func() {
			w.git("-C", repo, "worktree", "add", "-q", w.path("by-hand"))
			id = w.must("docker", "run", "-d", "--network", "host", "--user", fmt.Sprint(os.Getuid()),
				"-e", "HOME=/tmp", "-v", w.path("by-hand")+":/workspace", "-w", "/workspace",
				testImage, "sleep", "infinity")
			w.must("docker", "exec", id, "npm", "ci", "--no-audit", "--no-fund", "--no-update-notifier",
				"--registry", registry.URL, "--replace-registry-host", "always")
		})
	}}
}

func BenchmarkInstall(b *testing.B) {
	w := makeWorld(b)
	npm, registry := w.newNPMRegistry(), http.NewServeMux()
	large, realPackages, count := w.realNPMProject("large")
	npm.publish("tiny", "1.0.0", `{}`, "index.js", `module.exports = "tiny"`)
	registry.Handle("/tiny/", npm)
	registry.Handle("/", realPackages)
	w.serveHosts(registry, "", npmHost)
	versus(fmt.Sprintf("a further `new`, %d npm packages", count), "ms", 7,
		w.timedReady(large), w.installByHand(large, w.serve(realPackages)))

	small := w.project("small", "package.json", npmManifest(`"test": "node -p 'require(\"tiny\")'"`),
		"package-lock.json", npm.lockFile(), ".gitignore", "node_modules\n")
	bare := w.timedNew(w.repo("bare"))
	bare.name = "`new` with nothing to install"
	versus("a further `new`, one npm package", "ms", 15, w.timedReady(small), bare)
}
