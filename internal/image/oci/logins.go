// Package oci reaches container registries, and the servers of Features, from the host and as the user: with their
// Docker logins, their proxy and their certificates. It may not decide on trust, store a login or talk to an engine.
package oci

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/docker/cli/cli/config/configfile"
	dockercreds "github.com/docker/cli/cli/config/credentials"
	"github.com/docker/cli/cli/config/types"
	"github.com/docker/docker-credential-helpers/client"
	helpers "github.com/docker/docker-credential-helpers/credentials"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"foundry/credentials"
	"foundry/internal/backend"
	"foundry/internal/capture"
	"foundry/internal/hostprogram"
	"foundry/internal/progress"
	"foundry/state"
)

// helperTimeout leaves time to unlock a keychain.
const helperTimeout = time.Minute

// User is whoever has that environment, and the Docker config that it leads to.
type User struct {
	Getenv func(string) string
	Report progress.Reporter
	// Anonymous does without their logins and their proxy.
	Anonymous bool
}

func (u User) dockerConfig() (*configfile.ConfigFile, error) {
	dir := u.Getenv("DOCKER_CONFIG")
	if dir == "" {
		home, err := state.UserHome(u.Getenv)
		if err != nil {
			return nil, err
		}
		dir = filepath.Join(home, ".docker")
	}
	file := configfile.New(filepath.Join(dir, "config.json"))
	data, err := os.ReadFile(file.Filename)
	if err == nil {
		err = file.LoadFromReader(bytes.NewReader(data))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read %s: %w", file.Filename, err)
	}
	return file, nil
}

// serverOf is the name under which Docker keeps the login for an image.
func serverOf(ref name.Reference) string {
	if server := ref.Context().RegistryStr(); server != name.DefaultRegistry {
		return server
	}
	return authn.DefaultAuthKey
}

// HasAccess reports whether a pull of the image may use a login or the proxy of the user's. It starts no helper.
func (u User) HasAccess(image string) bool {
	ref, err := name.ParseReference(image)
	if err != nil {
		return false
	}
	file, err := u.dockerConfig()
	if err != nil || u.Proxied(image) {
		return true
	}
	// `docker login` leaves an entry in the file even where a helper keeps the secret.
	for server := range file.AuthConfigs {
		if dockercreds.ConvertToHostname(server) == ref.Context().RegistryStr() {
			return true
		}
	}
	return file.CredentialHelpers[serverOf(ref)] != ""
}

// Login returns the user's login for an image, or none. One that can't be read is a warning, as most images need none.
func (u User) Login(ctx context.Context, image string) backend.Login {
	ref, err := name.ParseReference(image)
	if err != nil || u.Anonymous {
		return backend.Login{} // The name is for whoever fetches it to refuse.
	}
	found, err := u.lookUp(ctx, serverOf(ref))
	if err != nil && ctx.Err() == nil {
		u.Report.Warn("going on without your login for %s: %v", ref.Context().RegistryStr(), err)
	}
	if found.Password == "" && found.IdentityToken == "" && found.RegistryToken == "" {
		return backend.Login{}
	}
	return backend.Login{
		Username: found.Username, Password: credentials.NewSecret(found.Password),
		IdentityToken: credentials.NewSecret(found.IdentityToken),
		RegistryToken: credentials.NewSecret(found.RegistryToken),
	}
}

func (u User) lookUp(ctx context.Context, server string) (types.AuthConfig, error) {
	file, err := u.dockerConfig()
	if err != nil {
		return types.AuthConfig{}, err
	}
	helper := cmp.Or(file.CredentialHelpers[server], file.CredentialsStore)
	if helper == "" {
		return dockercreds.NewFileStore(file).Get(server)
	}
	ctx, cancel := context.WithTimeout(ctx, helperTimeout)
	defer cancel()
	// Docker's own store would take the helper from any folder of the PATH, and wait for it for ever.
	program := "docker-credential-" + helper
	found, err := client.Get(func(args ...string) client.Program {
		return helperProgram{hostprogram.Command(ctx, os.Environ(), program, args...)}
	}, server)
	switch {
	case helpers.IsErrCredentialsNotFound(err):
		return types.AuthConfig{}, nil
	case err != nil:
		return types.AuthConfig{}, fmt.Errorf("%s: %w", program, err)
	case found.Username == "<token>":
		return types.AuthConfig{IdentityToken: found.Secret}, nil
	}
	return types.AuthConfig{Username: found.Username, Password: found.Secret}, nil
}

type helperProgram struct{ cmd *exec.Cmd }

func (p helperProgram) Input(in io.Reader) { p.cmd.Stdin = in }

func (p helperProgram) Output() ([]byte, error) {
	output := &capture.Head{Limit: 1 << 20}
	p.cmd.Stdout, p.cmd.WaitDelay = output, time.Second
	err := p.cmd.Run()
	// The library quotes the output of a helper that fails, and an answer that was cut short may hold the secret.
	if err != nil && strings.Contains(string(output.Bytes()), "{") {
		return nil, err
	}
	return output.Bytes(), err
}
