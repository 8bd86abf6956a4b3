package features

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"foundry/internal/backend"
	"foundry/internal/image/oci"
	"foundry/internal/project/fileset"
	"foundry/worktree/worktreetest"
)

// local returns a repository with a Feature for each name, whose metadata is given.
func local(t *testing.T, metadata map[string]string) fileset.Folder {
	dir, all := t.TempDir(), fstest.MapFS{}
	for name, text := range metadata {
		all[name+"/"+metadataFile], all[name+"/install.sh"] = &fstest.MapFile{Data: []byte(text)}, &fstest.MapFile{}
	}
	worktreetest.NoError(t, os.CopyFS(dir, all))
	return fileset.Folder{Path: dir}
}

func recipeOf(t *testing.T, requests string, order ...string) Recipe {
	recipe := Recipe{Dir: ".", Order: order}
	worktreetest.NoError(t, json.Unmarshal([]byte(requests), (*Requests)(&recipe.Requests)))
	return recipe
}

func archiveOf(t *testing.T, headers ...tar.Header) []byte {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	for _, header := range headers {
		content := header.Uname
		header.Size, header.Uname = int64(len(content)), ""
		worktreetest.NoError(t, archive.WriteHeader(&header))
		_, err := io.WriteString(archive, content)
		worktreetest.NoError(t, err)
	}
	worktreetest.NoError(t, archive.Close())
	worktreetest.NoError(t, zipped.Close())
	return out.Bytes()
}

func regular(name, content string) tar.Header { return tar.Header{Name: name, Uname: content} }

func TestFeaturesAreInstalledInTheSpecificationsOrder(t *testing.T) {
	repo := local(t, map[string]string{
		"a": `{"installsAfter": ["./c", "./absent"]}`, "b": `{"dependsOn": {"./z": {"v": 1}}}`, "c": "{}", "z": "{}",
		"egg": `{"dependsOn": {"./hen": {}}}`, "hen": `{"dependsOn": {"./egg": {}}}`,
	})
	for _, c := range []struct{ requests, first, want string }{
		{`{"./a": {}, "./b": {}}`, "", "./a ./z ./b"},
		{`{"./a": {}, "./b": {}, "./c": true}`, "", "./c ./z ./a ./b"},
		{`{"./a": {}, "./b": {}, "./c": {}}`, "./z ./b", "./z ./b ./c ./a"},
		{`{"./a": {}, "./c": {}}`, "./a", "./c ./a"},
		{`{"./a": {}, "./c": false}`, "", "./a"},
		{`{"./b": {}, "./z/": {"v": "1"}}`, "", "./z ./b"},
		{`{"./b": {}, "./z": {"v": "2"}}`, "", "./z ./z ./b"},
	} {
		resolved, err := recipeOf(t, c.requests, strings.Fields(c.first)...).Resolve(t.Context(), repo, nil)
		if got := strings.Join(resolved.Refs(), " "); err != nil || got != c.want {
			t.Errorf("%s with %q first: got %s, %v; want %s", c.requests, c.first, got, err, c.want)
		}
	}
	for requests, want := range map[string]string{
		`{"./egg": {}}`: "wait for each other: ./egg, ./hen", `{"./absent": {}}`: "no folder absent",
		`{"../a": {}}`: "inside the repository", `{"/a": {}}`: "none of", `{"http://localhost/a.tgz": {}}`: "https://",
	} {
		_, err := recipeOf(t, requests).Resolve(t.Context(), repo, nil)
		worktreetest.WantFailure(t, err, want)
	}
}

func TestOptionsAndVariablesStayText(t *testing.T) {
	repo := local(t, map[string]string{
		"a": `{"options": {"1st-try": {"default": true}, "kept": {"default": "x"}}, "capAdd": ["X"],
			"containerEnv": {"Z": "\"q\" \\", "A": "${Z}"}}`,
		"bad": `{"containerEnv": {"A": "1\nRUN more"}}`,
	})
	resolved, err := recipeOf(t, `{"./a": {"kept": "it's $(id)"}}`).Resolve(t.Context(), repo, nil)
	worktreetest.NoError(t, err)
	base := backend.ImageConfig{User: "app:app", Labels: map[string]string{MetadataLabel: `{"remoteUser":"other"}`}}
	context, label, err := resolved.Pack(base, "Dockerfile")
	worktreetest.NoError(t, err)
	for _, want := range []string{
		`KEPT='it'\''s $(id)'`, "_ST_TRY='true'", "_CONTAINER_USER='app'\n_REMOTE_USER='other'",
		`ENV Z="\"q\" \\"` + "\n" + `ENV A="${Z}"`, "USER app:app",
	} {
		if !bytes.Contains(context, []byte(want)) {
			t.Errorf("the context lacks %s", want)
		}
	}
	if want := `[{"remoteUser":"other"},{"id":"./a","capAdd":["X"]}]`; label != want {
		t.Errorf("got the label %s, want %s", label, want)
	}
	resolved, err = recipeOf(t, `{"./bad": {}}`).Resolve(t.Context(), repo, nil)
	worktreetest.NoError(t, err)
	_, _, err = resolved.Pack(base, "Dockerfile")
	worktreetest.WantFailure(t, err, `its variable "A"`)
}

func TestAnArchiveStaysInItsFolderAndItsRoom(t *testing.T) {
	link := tar.Header{Name: "up", Typeflag: tar.TypeSymlink, Linkname: ".."}
	for want, headers := range map[string][]tar.Header{
		"":                   {regular("./a", "1"), link, {Name: "b", Typeflag: tar.TypeLink, Linkname: "./a"}},
		"outside its folder": {regular("a/../../b", "")},
		`"/b" lies outside`:  {regular("/b", "")},
		"which is no folder": {link, regular("up/Dockerfile", "")},
		"none of a file":     {{Name: "disk", Typeflag: tar.TypeBlock}},
		"MiB or":             {regular("a", strings.Repeat("0", 2000))},
		"files":              {regular("a", ""), regular("a", ""), regular("a", ""), regular("a", "")},
	} {
		found, err := readArchive(archiveOf(t, headers...), &room{bytes: 1000, files: 3})
		if want != "" {
			worktreetest.WantFailure(t, err, want)
		} else if err != nil || string(found["b"].content) != "1" {
			t.Error(found, err)
		}
	}
}

func TestWhatIsPinnedIsCheckedAndNeedsNoServer(t *testing.T) {
	var served sync.Map
	var requests atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if content, found := served.Load(r.URL.Path); found {
			_, _ = rw.Write(content.([]byte))
		} else if r.URL.Path != "/v2/" {
			http.NotFound(rw, r)
		}
	}))
	defer server.Close()
	home := t.TempDir()
	env := map[string]string{"HOME": home, "SSL_CERT_FILE": filepath.Join(home, "ca.pem")}
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	worktreetest.NoError(t, os.WriteFile(env["SSL_CERT_FILE"], ca, 0o600))
	publish := func(metadata string) (archiveDigest, manifestDigest string) {
		archive := archiveOf(t, regular(metadataFile, metadata), regular("install.sh", ""))
		manifest := fmt.Appendf(nil, `{"layers": [{"mediaType": %q, "digest": %q}]}`, layerType, digestOf(archive))
		served.Store("/a.tgz", archive)
		served.Store("/v2/kit/a/blobs/"+digestOf(archive), archive)
		served.Store("/v2/kit/a/manifests/1", manifest)
		served.Store("/v2/kit/a/manifests/"+digestOf(manifest), manifest)
		return digestOf(archive), digestOf(manifest)
	}
	resolve := func(cache, ref, pin string) (string, error) {
		recipe := Recipe{Requests: []Request{{Ref: ref}}, Lock: map[string]Pin{ref: {pin}}}
		user := oci.User{Getenv: func(name string) string { return env[name] }}
		resolved, err := recipe.Resolve(t.Context(), nil, &Source{User: user, Cache: filepath.Join(home, cache)})
		return resolved.Pins[ref].Integrity, err
	}
	wantPin := func(cache, ref, pin, want string) {
		t.Helper()
		if got, err := resolve(cache, ref, pin); got != want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", ref, got, err, want)
		}
	}
	url, tag := server.URL+"/a.tgz", server.Listener.Addr().String()+"/Kit/a:1"
	archive, manifest := publish("{}")
	_, err := recipeOf(t, fmt.Sprintf("{%q: {}, %q: {}}", url, tag)).Summarize(t.Context(), nil, "base")
	if err != nil || requests.Load() > 0 {
		t.Error("the summary:", err, requests.Load())
	}
	wantPin("warm", url, "", archive)
	wantPin("warm", tag, "", manifest)

	_, moved := publish(`{"dependsOn": {"./local": {}}}`)
	requests.Store(0)
	wantPin("warm", url, archive, archive)
	wantPin("warm", tag, manifest, manifest)
	if requests.Load() > 0 {
		t.Error("a warm cache asked the server")
	}
	wantPin("cold", tag, manifest, manifest)
	_, err = resolve("other", url, archive)
	worktreetest.WantFailure(t, err, "it has changed")
	_, err = resolve("other", tag, moved)
	worktreetest.WantFailure(t, err, "only a local Feature may depend on a local one")
	_, err = resolve("other", tag, "sha256:../../ca.pem")
	worktreetest.WantFailure(t, err, "is not a digest")
	served.Store("/v2/kit/a/blobs/"+archive, []byte("swapped"))
	_, err = resolve("other", tag, manifest)
	worktreetest.WantFailure(t, err, "sha256")
}
