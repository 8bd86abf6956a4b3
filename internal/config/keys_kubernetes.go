package config

import "fmt"

// Backend says what runs new sandboxes.
type Backend string

// The back ends.
const (
	DockerBackend     Backend = "docker"
	KubernetesBackend Backend = "kubernetes"
)

// BackendVariable is the variable that sets the key backend.
const BackendVariable = "FOUNDRY_BACKEND"

// ParseBackend reads the name of a back end.
func ParseBackend(text string) (Backend, error) {
	if name := Backend(text); name == DockerBackend || name == KubernetesBackend {
		return name, nil
	}
	return "", fmt.Errorf("%q is neither docker nor kubernetes", text)
}

// Kubernetes says where on a cluster new sandboxes run.
type Kubernetes struct {
	Context      string   `yaml:"context" scope:"user"`
	Namespace    string   `yaml:"namespace" scope:"user" pattern:"^[a-z0-9][a-z0-9-]*$" example:"agents"`
	StorageClass string   `yaml:"storage_class" scope:"user" pattern:"^[a-z0-9][a-z0-9.-]*$" example:"fast"`
	Storage      Size     `yaml:"storage" scope:"user" default:"20g" min:"1m" finite:"true"`
	Registry     string   `yaml:"registry" scope:"user" pattern:"^[\\w.:-]+(/[a-z0-9._-]+)*$" example:"ghcr.io/acme"`
	InitImage    string   `yaml:"init_image" scope:"user" default:"busybox:1.37"`
	Arch         string   `yaml:"arch" scope:"user" enum:"amd64,arm64" default:"amd64"`
	StartTimeout Duration `yaml:"start_timeout" scope:"user" default:"5m" min:"1s" finite:"true"`
}
