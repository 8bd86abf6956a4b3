//go:build acceptance

package acceptance

import (
	"archive/tar"
	"bytes"
	"fmt"
	"net/http/httputil"
	"net/url"
	"regexp"
	"syscall"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/bcrypt"
)

const registryPassword = "registry-password-5c1e77"

// An imageRegistry is Debian's docker-registry, which serves only the user's login. Its server records the requests.
type imageRegistry struct {
	*server
	w    *world
	host string
}

// serveRegistry starts one on loopback, and gives the user a credential helper for it.
func (w *world) serveRegistry() imageRegistry {
	w.t.Helper()
	hash, err := bcrypt.GenerateFromPassword([]byte(registryPassword), bcrypt.MinCost)
	check(w.t, err)
	config := w.write("registry/config.yml", fmt.Sprintf(`version: 0.1
storage: {inmemory: {}}
http: {addr: "127.0.0.1:0"}
auth: {htpasswd: {realm: test, path: %q}}
`, w.write("registry/users", "me:"+string(hash)+"\n")))
	daemon := w.start(w.command(w.tool("docker-registry"), "serve", config))
	w.atEnd(func() {
		daemon.signal(syscall.SIGKILL)
		daemon.wait()
	})
	var listening []string
	w.eventually("the registry listens", func() bool {
		listening = regexp.MustCompile(`listening on ([\d.:]+)`).FindStringSubmatch(daemon.stderr.String())
		return listening != nil
	})
	front := w.serve(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: listening[1]}))
	r := imageRegistry{front, w, fmt.Sprint("localhost:", front.port())}
	w.write("home/.docker/config.json", fmt.Sprintf(`{"credHelpers": {%q: "test"}}`, r.host))
	w.must("chmod", "+x", w.write("helpers/docker-credential-test",
		fmt.Sprintf("#!/bin/sh\ncat >/dev/null\necho '{\"Username\": \"me\", \"Secret\": %q}'\n", registryPassword)))
	w.setenv("PATH", w.path("helpers")+":"+w.must("printenv", "PATH"))
	return r
}

// push stores an image or a Feature, and returns its reference and its digest.
func (r imageRegistry) push(path string, image v1.Image) (ref, digest string) {
	r.w.t.Helper()
	tag, err := name.NewTag(r.host + "/" + path)
	check(r.w.t, err)
	check(r.w.t, remote.Write(tag, image, remote.WithAuth(&authn.Basic{Username: "me", Password: registryPassword})))
	hash, err := image.Digest()
	check(r.w.t, err)
	return tag.String(), hash.String()
}

// tarOf takes names and contents in turn.
func (w *world) tarOf(files ...string) []byte {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for i := 0; i < len(files); i += 2 {
		check(w.t, archive.WriteHeader(&tar.Header{Name: files[i], Mode: 0o755, Size: int64(len(files[i+1]))}))
		_, err := archive.Write([]byte(files[i+1]))
		check(w.t, err)
	}
	check(w.t, archive.Close())
	return out.Bytes()
}

func (w *world) feature(metadata, install string) v1.Image {
	archive := w.tarOf("./devcontainer-feature.json", metadata, "./install.sh", install)
	bare := mutate.MediaType(empty.Image, types.OCIManifestSchema1)
	feature, err := mutate.AppendLayers(mutate.ConfigMediaType(bare, "application/vnd.devcontainers"),
		static.NewLayer(archive, "application/vnd.devcontainers.layer.v1+tar"))
	check(w.t, err)
	return feature
}

// smallImage holds only those files.
func (w *world) smallImage(cpu string, files ...string) v1.Image {
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: cpu, RootFS: v1.RootFS{Type: "layers"},
	})
	check(w.t, err)
	image, err = mutate.AppendLayers(image, static.NewLayer(w.tarOf(files...), types.DockerLayer))
	check(w.t, err)
	return image
}
