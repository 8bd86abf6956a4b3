package compose

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/docker/go-connections/tlsconfig"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/state"
)

// Find chooses as the docker command does: DOCKER_HOST, else the context
// in DOCKER_CONTEXT, else the current context, else a usual socket.
func (Driver) Find(getenv func(string) string) (backend.Endpoint, error) {
	dir := getenv("DOCKER_CONFIG")
	if dir == "" {
		home, err := state.UserHome(getenv)
		if err != nil {
			return backend.Endpoint{}, err
		}
		dir = filepath.Join(home, ".docker")
	}
	if host := getenv("DOCKER_HOST"); host != "" {
		endpoint := backend.Endpoint{Host: host}
		if verify := getenv("DOCKER_TLS_VERIFY") != ""; verify || getenv("DOCKER_TLS") != "" {
			endpoint.TLSDir, endpoint.SkipVerify = cmp.Or(getenv("DOCKER_CERT_PATH"), dir), !verify
		}
		return endpoint, nil
	}
	name := getenv("DOCKER_CONTEXT")
	if name == "" {
		settings, err := readDockerFile[struct{ CurrentContext string }](filepath.Join(dir, "config.json"))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return backend.Endpoint{}, err
		}
		name = settings.CurrentContext
	}
	if name == "" || name == "default" {
		exists := func(path string) bool { return ifPresent(path) != "" }
		return backend.Endpoint{Host: localEngine(getenv, exists)}, nil
	}
	return contextEndpoint(dir, name)
}

func contextEndpoint(dir, name string) (backend.Endpoint, error) {
	type contextFile struct {
		Endpoints struct {
			Docker struct {
				Host          string
				SkipTLSVerify bool
			}
		}
	}
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	meta, err := readDockerFile[contextFile](filepath.Join(dir, "contexts", "meta", id, "meta.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return backend.Endpoint{}, fault.New(fault.Engine, "there is no Docker context %q", name).
			Hint("`docker context ls` lists them")
	}
	if err != nil {
		return backend.Endpoint{}, err
	}
	endpoint := backend.Endpoint{Host: meta.Endpoints.Docker.Host, SkipVerify: meta.Endpoints.Docker.SkipTLSVerify}
	endpoint.TLSDir = ifPresent(filepath.Join(dir, "contexts", "tls", id, "docker"))
	return endpoint, nil
}

func readDockerFile[T any](path string) (T, error) {
	var value T
	data, err := os.ReadFile(path)
	if err != nil || len(data) == 0 {
		return value, err
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return value, fault.New(fault.Engine, "read %s: %w", path, err).Hint("fix the file, or set DOCKER_HOST")
	}
	return value, nil
}

func tlsOptions(e backend.Endpoint) tlsconfig.Options {
	options := tlsconfig.Options{InsecureSkipVerify: e.SkipVerify, ExclusiveRootPools: true}
	if e.TLSDir != "" {
		options.CAFile = ifPresent(filepath.Join(e.TLSDir, "ca.pem"))
		options.CertFile = ifPresent(filepath.Join(e.TLSDir, "cert.pem"))
		options.KeyFile = ifPresent(filepath.Join(e.TLSDir, "key.pem"))
	}
	return options
}

func ifPresent(path string) string {
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	return path
}
