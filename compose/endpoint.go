package compose

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/connhelper/ssh"
	dockercontext "github.com/docker/cli/cli/context"
	"github.com/docker/cli/cli/context/docker"
	"github.com/docker/cli/cli/context/store"
	"github.com/docker/cli/opts"
	"github.com/docker/docker/client"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/state"
)

const checkAddress = "check DOCKER_HOST, or the Docker context"

// Find chooses as the docker command does: DOCKER_HOST, else the context
// in DOCKER_CONTEXT, else the current context, else a usual socket.
func (Driver) Find(getenv func(string) string) (backend.Endpoint, error) {
	at, err := chosenEndpoint(getenv)
	if err != nil {
		return backend.Endpoint{}, err
	}
	if at.Host, err = opts.ParseHost(false, at.Host); err == nil && at.OverSSH() {
		_, err = ssh.ParseURL(at.Host)
	}
	if err != nil {
		// An ssh:// address may hold a password, so only the library's reason is shown.
		return backend.Endpoint{}, fault.New(fault.Engine, "the engine's address is not valid: %w", err).
			Hint(checkAddress)
	}
	// Later commands and the gateway run in other folders.
	if at.TLSDir != "" {
		at.TLSDir, err = filepath.Abs(at.TLSDir)
	}
	return at, err
}

func chosenEndpoint(getenv func(string) string) (backend.Endpoint, error) {
	dir := getenv(config.EnvOverrideConfigDir)
	if dir == "" {
		home, err := state.UserHome(getenv)
		if err != nil {
			return backend.Endpoint{}, err
		}
		dir = filepath.Join(home, ".docker")
	}
	if host := getenv(client.EnvOverrideHost); host != "" {
		endpoint := backend.Endpoint{Host: host}
		if verify := getenv(client.EnvTLSVerify) != ""; verify || getenv("DOCKER_TLS") != "" {
			endpoint.TLSDir, endpoint.SkipVerify = cmp.Or(getenv(client.EnvOverrideCertPath), dir), !verify
		}
		return endpoint, nil
	}
	name := getenv("DOCKER_CONTEXT")
	if name == "" {
		settings, err := config.Load(dir)
		if isUnreadable(err) {
			return backend.Endpoint{}, fault.New(fault.Engine, "%w", err).Hint("fix the file, or set DOCKER_HOST")
		}
		name = settings.CurrentContext
	}
	if name == "" || name == "default" {
		exists := func(path string) bool { return ifPresent(path) != "" }
		return backend.Endpoint{Host: localEngine(getenv, exists)}, nil
	}
	return contextEndpoint(dir, name)
}

// isUnreadable tells a config.json that says nothing from one with a bad entry, such as a registry's login. The rest of
// that has been read, and the docker command goes on with it too.
func isUnreadable(err error) bool {
	return errors.As(err, new(*fs.PathError)) || errors.As(err, new(*json.SyntaxError)) ||
		errors.Is(err, io.ErrUnexpectedEOF)
}

func contextEndpoint(dir, name string) (backend.Endpoint, error) {
	engines := store.EndpointTypeGetter(docker.DockerEndpoint, func() any { return &docker.EndpointMeta{} })
	contexts := store.New(filepath.Join(dir, "contexts"), store.NewConfig(nil, engines))
	stored, err := contexts.GetMetadata(name)
	if cerrdefs.IsNotFound(err) {
		return backend.Endpoint{}, fault.New(fault.Engine, "there is no Docker context %q", name).
			Hint("`docker context ls` lists them")
	}
	var engine docker.EndpointMeta
	if err == nil {
		engine, err = docker.EndpointFromContext(stored)
	}
	if err != nil {
		return backend.Endpoint{}, fault.New(fault.Engine, "read the Docker context %q: %w", name, err).
			Hint("make it again with `docker context create`, or set DOCKER_HOST")
	}
	certificates := filepath.Join(contexts.GetStorageInfo(name).TLSPath, docker.DockerEndpoint)
	return backend.Endpoint{Host: engine.Host, SkipVerify: engine.SkipTLSVerify, TLSDir: ifPresent(certificates)}, nil
}

// tlsConfig is what the docker command would use for a tcp:// endpoint, or nil for one without TLS.
func tlsConfig(at backend.Endpoint) (found *tls.Config, err error) {
	endpoint := docker.Endpoint{EndpointMeta: docker.EndpointMeta{Host: at.Host, SkipTLSVerify: at.SkipVerify}}
	if at.TLSDir != "" {
		file := func(name string) string { return ifPresent(filepath.Join(at.TLSDir, name)) }
		authority := ""
		if !at.SkipVerify {
			authority = file("ca.pem")
		}
		data, err := dockercontext.TLSDataFromFiles(authority, file("cert.pem"), file("key.pem"))
		if err != nil {
			return nil, err
		}
		// With no data at all, the library would go without TLS.
		endpoint.TLSData = cmp.Or(data, &dockercontext.TLSData{})
	}
	options, err := endpoint.ClientOpts()
	if err != nil {
		return nil, err
	}
	// The library gives it out only inside a client.
	_, err = client.NewClientWithOpts(append(options, func(c *client.Client) error {
		found = c.HTTPClient().Transport.(*http.Transport).TLSClientConfig
		return nil
	})...)
	return found, err
}

func ifPresent(path string) string {
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	return path
}
