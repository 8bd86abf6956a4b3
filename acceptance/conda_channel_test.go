//go:build acceptance

package acceptance

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path"
	"runtime"
	"strings"
)

const (
	// condaHost is the name under which a test serves its condaChannel, as with w.serveHosts.
	condaHost = "conda.test"
	// builtIn stands in a package's file for the folder that it will be installed in.
	builtIn = "/opt/where-the-package-was-built"
)

// A condaChannel is a handler that plays conda-forge, with the real micromamba and what a test has published.
type condaChannel struct {
	http.Handler
	w        *world
	subdir   string
	packages map[string]condaRecord
}

type condaRecord struct {
	Name        string   `json:"name"`
	Version     string   `json:"version"`
	Build       string   `json:"build"`
	BuildNumber int      `json:"build_number"`
	Depends     []string `json:"depends"`
	Subdir      string   `json:"subdir"`
	SHA256      string   `json:"sha256,omitempty"`
	Size        int      `json:"size,omitempty"`
}

// newCondaChannel makes condaHost the user's server for conda channels.
func (w *world) newCondaChannel() *condaChannel {
	w.setenv("CONDA_CHANNEL_ALIAS", "https://"+condaHost)
	w.setenv("MAMBA_CHANNEL_ALIAS", "https://"+condaHost)
	c := &condaChannel{
		Handler: http.FileServer(http.Dir(w.path("conda"))), w: w, packages: map[string]condaRecord{},
		subdir: map[string]string{"amd64": "linux-64", "arm64": "linux-aarch64"}[runtime.GOARCH],
	}
	w.write("conda/conda-forge/noarch/repodata.json", `{"packages": {}}`)
	w.write(c.file("repodata.json"), `{"packages": {}}`)
	check(w.t, os.Symlink(w.tool("micromamba-package"), c.file("micromamba-2.9.0-0.tar.bz2")))
	return c
}

func (c *condaChannel) file(name string) string {
	return c.w.path(path.Join("conda/conda-forge", c.subdir, name))
}

// publish adds a package. depends has names with spaces between them, and files are name, content, name, content.
func (c *condaChannel) publish(name, version, depends string, files ...string) {
	w := c.w
	w.t.Helper()
	type entry struct {
		Path        string `json:"_path"`
		Type        string `json:"path_type"`
		Size        int    `json:"size_in_bytes"`
		Mode        string `json:"file_mode,omitempty"`
		Placeholder string `json:"prefix_placeholder,omitempty"`
	}
	dir := "packages/" + name + "-" + version
	var paths []entry
	for i := 0; i < len(files); i += 2 {
		check(w.t, os.Chmod(w.write(dir+"/"+files[i], files[i+1]), 0o755))
		one := entry{Path: files[i], Type: "hardlink", Size: len(files[i+1])}
		if strings.Contains(files[i+1], builtIn) {
			one.Mode, one.Placeholder = "text", builtIn
		}
		paths = append(paths, one)
	}
	record := condaRecord{Name: name, Version: version, Build: "0", Subdir: c.subdir}
	record.Depends = append([]string{}, strings.Fields(depends)...)
	c.writeJSON(dir+"/info/index.json", record)
	c.writeJSON(dir+"/info/paths.json", map[string]any{"paths": paths, "paths_version": 1})

	file := name + "-" + version + "-0.tar.bz2"
	w.in(dir).must("sh", "-ec", `tar -cjf "$0" *`, c.file(file))
	archive := w.readFile(c.file(file))
	record.SHA256, record.Size = fmt.Sprintf("%x", sha256.Sum256([]byte(archive))), len(archive)
	c.packages[file] = record
	c.writeJSON(c.file("repodata.json"), map[string]any{"packages": c.packages})
}

func (c *condaChannel) writeJSON(name string, value any) {
	text, err := json.Marshal(value)
	check(c.w.t, err)
	c.w.write(name, string(text))
}
