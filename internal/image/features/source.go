package features

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"

	"foundry/internal/image/oci"
	"foundry/state"
)

const layerType = "application/vnd.devcontainers.layer.v1+tar"

var digestPattern = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

// Source fetches Features, and keeps what it has fetched by digest, so that what is pinned needs no network.
type Source struct {
	User oci.User
	// Cache is a folder, which need not exist.
	Cache string
	// silent has the registries that have not answered in time, so that each is waited for only once.
	silent map[string]error
}

// fetch returns a Feature's archive, and the digest that pins it. pinned may be "".
func (s *Source) fetch(ctx context.Context, from reference, pinned string) (archive []byte, digest string, err error) {
	if from.registry == nil {
		return s.cached(pinned, func() ([]byte, error) {
			s.User.Report.Step("Fetching the Feature %s", from.url)
			return s.User.Download(ctx, from.url, maxArchive)
		})
	}
	ref := from.registry
	if named := ref.Identifier(); strings.Contains(named, ":") {
		if pinned != "" && pinned != named {
			return nil, "", fmt.Errorf("it is pinned to another digest, %s", pinned)
		}
		pinned = named
	} else if pinned != "" {
		ref = ref.Context().Digest(pinned)
	}
	text, digest, err := s.cached(pinned, func() ([]byte, error) {
		return s.manifest(ctx, ref)
	})
	if err != nil {
		return nil, "", err
	}
	var manifest struct {
		Layers []struct{ MediaType, Digest string }
	}
	if json.Unmarshal(text, &manifest) != nil || len(manifest.Layers) == 0 ||
		manifest.Layers[0].MediaType != layerType || manifest.Layers[0].Digest == "" {
		return nil, "", errors.New("what the registry has under that name is not a Feature")
	}
	layer := manifest.Layers[0].Digest
	archive, _, err = s.cached(layer, func() ([]byte, error) {
		return s.User.Blob(ctx, ref.Context().Digest(layer), maxArchive)
	})
	return archive, digest, err
}

func (s *Source) manifest(ctx context.Context, ref name.Reference) ([]byte, error) {
	registry := ref.Context().RegistryStr()
	if err := s.silent[registry]; err != nil {
		return nil, err
	}
	s.User.Report.Step("Fetching the Feature %s", ref)
	text, err := s.User.Manifest(ctx, ref)
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		if s.silent == nil {
			s.silent = map[string]error{}
		}
		s.silent[registry] = err
	}
	return text, err
}

// cached returns the content with the wanted digest, or with "" whatever download gives.
func (s *Source) cached(want string, download func() ([]byte, error)) (data []byte, digest string, err error) {
	if want != "" {
		if !digestPattern.MatchString(want) {
			return nil, "", fmt.Errorf("%.100q is not a digest, such as sha256: and 64 hex digits", want)
		}
		// A file that is damaged counts as missing. Its time tells cleanup when it was last used.
		if data, err := os.ReadFile(s.path(want)); err == nil && digestOf(data) == want {
			return data, want, os.Chtimes(s.path(want), time.Time{}, time.Now())
		}
	}
	if data, err = download(); err != nil {
		return nil, "", err
	}
	if digest = digestOf(data); want != "" && digest != want {
		return nil, "", fmt.Errorf("it has changed: its digest is %s, and is pinned to %s", digest, want)
	}
	if err := os.MkdirAll(s.Cache, 0o700); err != nil {
		return nil, "", err
	}
	return data, digest, state.WriteFile(s.path(digest), data, 0o600)
}

func (s *Source) path(digest string) string {
	return filepath.Join(s.Cache, strings.TrimPrefix(digest, "sha256:"))
}

func digestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }
