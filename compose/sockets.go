package compose

import (
	"path/filepath"
	"strings"

	"github.com/docker/docker/client"
)

// localEngine is the first usual socket that exists: Docker's, rootless Docker's, and then those of Podman.
// With none it is Docker's, for the message to name.
func localEngine(getenv func(string) string, exists func(path string) bool) string {
	below := func(variable, name string) string {
		if dir := getenv(variable); filepath.IsAbs(dir) {
			return "unix://" + filepath.Join(dir, name)
		}
		return ""
	}
	for _, host := range []string{
		client.DefaultDockerHost,
		below("XDG_RUNTIME_DIR", "docker.sock"),
		getenv("CONTAINER_HOST"),
		below("XDG_RUNTIME_DIR", "podman/podman.sock"),
		below("TMPDIR", "podman/podman-machine-default-api.sock"),
		"unix:///run/podman/podman.sock",
	} {
		if path, isSocket := strings.CutPrefix(host, "unix://"); isSocket && exists(path) {
			return host
		}
	}
	return client.DefaultDockerHost
}
