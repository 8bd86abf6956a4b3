package backend

import (
	"context"
	"time"

	"foundry/internal/fault"
)

// Cluster is the part of an Endpoint that names a namespace of a Kubernetes cluster, and says how pods are made there.
//
// A cluster differs from an engine in these ways. Stop removes a container, so Apply has to make it again. Each
// container takes Uploads, into volumes alone, which never begin with the image's files. One without a Source may be a
// File. A network has no subnet, and comes with its first container. No helper can join one. Nothing but a service runs
// as root. Volumes belong to one sandbox.
type Cluster struct {
	// Kubeconfig lists files as the variable KUBECONFIG does.
	Kubeconfig   string `json:"kubeconfig"`
	Context      string `json:"context"`
	Namespace    string `json:"namespace"`
	StorageClass string `json:"storage_class,omitempty"`
	// Storage is the size of a sandbox's claim, in bytes.
	Storage int64 `json:"storage"`
	// InitImage runs before a pod's own image, and beside it.
	InitImage    string        `json:"init_image"`
	Arch         string        `json:"arch"`
	StartTimeout time.Duration `json:"start_timeout"`
}

// OnCluster reports whether it leads to a Kubernetes cluster.
func (e Endpoint) OnCluster() bool { return e.Cluster.Namespace != "" }

// Product is what to call it in a message, before it has answered.
func (e Endpoint) Product() string {
	if e.OnCluster() {
		return "Kubernetes"
	}
	return "Docker"
}

// ClusterUser is the uid and the gid of every sandbox on a cluster.
const ClusterUser = 1000

// CodeCluster is the code of a cluster that answers, but lacks a right, room, an image or a node for what was asked.
const CodeCluster fault.Code = "cluster_refused"

// Uploader is a back end that can write to the volumes of a container that exists, the read-only ones too.
type Uploader interface {
	// Upload does nothing for a container that is gone or has ended.
	Upload(ctx context.Context, id ID, uploads ...Upload) error
}

// Watcher is a back end that tells of changes, so that nobody need ask it again and again.
type Watcher interface {
	// AwaitChange returns once a container's status is another, or after some seconds.
	AwaitChange(ctx context.Context, id ID, from Status) error
}

// RightsChecker is a back end whose users may lack some of the rights that foundry needs.
type RightsChecker interface {
	// MissingRights names each as a verb and a resource.
	MissingRights(ctx context.Context) ([]string, error)
}
