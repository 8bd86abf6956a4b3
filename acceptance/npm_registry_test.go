//go:build acceptance

package acceptance

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"strings"
	"sync"
)

// npmHost is the name under which a test serves its npmRegistry, as with w.serveHosts.
const npmHost = "npm.test"

// An npmRegistry is a handler that answers npm and its kin with the packages that a test has published.
type npmRegistry struct {
	w        *world
	mu       sync.Mutex
	packages map[string]*packument
	tarballs map[string][]byte
}

type packument struct {
	Name     string                    `json:"name"`
	Tags     map[string]string         `json:"dist-tags"`
	Versions map[string]map[string]any `json:"versions"`
}

// newNPMRegistry makes npmHost the registry in the user's ~/.npmrc.
func (w *world) newNPMRegistry() *npmRegistry {
	w.write("home/.npmrc", "registry=https://"+npmHost+"/\n")
	return &npmRegistry{w: w, packages: map[string]*packument{}, tarballs: map[string][]byte{}}
}

// publish adds a version and makes it the latest. manifest is the JSON of package.json, less the name and the version.
// files are given as name, content, name, content.
func (r *npmRegistry) publish(name, version, manifest string, files ...string) {
	r.w.t.Helper()
	fields := decode[map[string]any](r.w, manifest)
	maps.Copy(fields, map[string]any{"name": name, "version": version})
	text, err := json.Marshal(fields)
	check(r.w.t, err)
	files = append([]string{"package.json", string(text)}, files...)
	var tarball bytes.Buffer
	zipped := gzip.NewWriter(&tarball)
	archive := tar.NewWriter(zipped)
	for i := 0; i < len(files); i += 2 {
		header := &tar.Header{Name: "package/" + files[i], Mode: 0o755, Size: int64(len(files[i+1]))}
		check(r.w.t, archive.WriteHeader(header))
		_, err := archive.Write([]byte(files[i+1]))
		check(r.w.t, err)
	}
	check(r.w.t, errors.Join(archive.Close(), zipped.Close()))

	path, sum := "/"+name+"/-/"+name[strings.Index(name, "/")+1:]+"-"+version+".tgz", sha512.Sum512(tarball.Bytes())
	fields["dist"] = map[string]string{
		"tarball": "https://" + npmHost + path, "integrity": "sha512-" + base64.StdEncoding.EncodeToString(sum[:]),
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.packages[name] == nil {
		r.packages[name] = &packument{Name: name, Versions: map[string]map[string]any{}}
	}
	r.packages[name].Tags, r.packages[name].Versions[version] = map[string]string{"latest": version}, fields
	r.tarballs[path] = tarball.Bytes()
}

func (r *npmRegistry) ServeHTTP(rw http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var err error
	if known := r.packages[strings.TrimPrefix(request.URL.Path, "/")]; known != nil {
		rw.Header().Set("Content-Type", "application/json")
		err = json.NewEncoder(rw).Encode(known)
	} else if tarball := r.tarballs[request.URL.Path]; tarball != nil {
		_, err = rw.Write(tarball)
	} else {
		http.Error(rw, `{"error": "Not found"}`, http.StatusNotFound)
	}
	if err != nil {
		r.w.t.Logf("the npm registry: %v", err)
	}
}
