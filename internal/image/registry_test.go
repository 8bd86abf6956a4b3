package image

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"foundry/internal/fault"
	"foundry/internal/image/oci"
	"foundry/worktree/worktreetest"
)

func TestAClusterGetsImagesByTheirDigests(t *testing.T) {
	f := newFixture(t)
	var logins atomic.Int32
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, _, _ := r.BasicAuth(); user != "me" {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		logins.Add(1)
		images.ServeHTTP(w, r)
	}))
	defer server.Close()
	host := server.Listener.Addr().String()
	f.env["DOCKER_CONFIG"] = t.TempDir()
	login := `{"auths": {"` + host + `": {"username": "me", "password": "word"}}}`
	worktreetest.NoError(t, os.WriteFile(filepath.Join(f.env["DOCKER_CONFIG"], "config.json"), []byte(login), 0o600))
	f.Backend = &Registry{Arch: "amd64", Home: f.Home, User: oci.User{Getenv: f.Getenv}}
	tag, err := name.NewTag(host + "/dev:1")
	worktreetest.NoError(t, err)
	push := func(version string) {
		image, err := mutate.Config(empty.Image, v1.Config{Env: []string{"VERSION=" + version}})
		worktreetest.NoError(t, err)
		auth := remote.WithAuth(&authn.Basic{Username: "me", Password: "word"})
		worktreetest.NoError(t, remote.Write(tag, image, auth))
	}
	version := func(request Request) (Image, string) {
		found, err := f.Obtain(t.Context(), request)
		worktreetest.NoError(t, err)
		declared, err := f.Backend.ImageConfig(t.Context(), found.ID)
		worktreetest.NoError(t, err)
		return found, declared.Env["VERSION"]
	}

	push("one")
	logins.Store(0)
	_, err = f.Obtain(t.Context(), Request{Name: tag.String()})
	if !strings.Contains(fault.HintOf(err), "--trust") || logins.Load() > 0 {
		t.Errorf("without trust: %v, after %d requests with the login", err, logins.Load())
	}
	first, got := version(Request{Name: tag.String(), AsUser: true})
	if got != "one" || !strings.HasPrefix(first.Ref, host+"/dev@sha256:") {
		t.Errorf("got %+v, in the version %s", first, got)
	}
	push("two")
	if _, got := version(Request{Name: tag.String(), AsUser: true}); got != "two" {
		t.Errorf("a new sandbox gets the version %s of a tag that has moved", got)
	}
	server.Close()
	if _, got := version(Request{Name: tag.String(), ID: first.ID}); got != "one" {
		t.Errorf("a sandbox that starts again gets the version %s", got)
	}
	if _, err := f.BuildDefault(t.Context(), false); fault.CodeOf(err) != CodeUnavailable ||
		!strings.Contains(err.Error(), "kubernetes.registry") {
		t.Errorf("a build with no registry: %v", err)
	}
}
