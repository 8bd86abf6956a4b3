// Package kube is the Kubernetes back end. A container is a pod, a network is a NetworkPolicy, and a sandbox's volumes
// are folders of one claim. It makes every call to a cluster, and may know nothing of git, commands or policy. It is
// not an API.
//
// A pod can't be made without being started, so each begins with an init container that waits. That is of an image
// which the user has chosen, and takes the uploads. Nothing of the pod's own image runs until Start ends it.
package kube

import (
	"cmp"
	"context"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/progress"
	"foundry/state"
)

// Cluster runs pods in one namespace.
type Cluster struct {
	api       *apiClient
	watcher   podWatcher
	runner    runner
	starter   starter
	factsLock sync.Mutex
	facts     *backend.Facts
}

var _ interface {
	backend.Backend
	backend.LogReader
	backend.Pauser
	backend.Uploader
	backend.Watcher
	backend.RightsChecker
} = (*Cluster)(nil)

// Find chooses as kubectl does, where the settings name no context or no namespace.
func Find(getenv func(string) string, settings config.Kubernetes) (backend.Endpoint, error) {
	files, err := kubeconfigFiles(getenv)
	if err != nil {
		return backend.Endpoint{}, err
	}
	kubeconfig, err := (&clientcmd.ClientConfigLoadingRules{Precedence: files}).Load()
	if err != nil {
		return backend.Endpoint{}, fault.New(fault.Engine, "read the kubeconfig: %w", err).Hint(checkKubeconfig)
	}
	list := strings.Join(files, string(filepath.ListSeparator))
	name := cmp.Or(settings.Context, kubeconfig.CurrentContext)
	chosen := kubeconfig.Contexts[name]
	if name == "" {
		return backend.Endpoint{}, fault.New(fault.Engine, "there is no current Kubernetes context in %s", list).
			Hint("set KUBECONFIG, or name a context in the setting kubernetes.context")
	} else if chosen == nil {
		return backend.Endpoint{}, fault.New(fault.Engine, "there is no Kubernetes context %q in %s", name, list).
			Hint("`kubectl config get-contexts` lists them")
	}
	namespace := cmp.Or(settings.Namespace, chosen.Namespace, corev1.NamespaceDefault)
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return backend.Endpoint{}, fault.New(fault.Engine, "%q is not the name of a namespace", namespace).
			Hint(checkKubeconfig)
	}
	return backend.Endpoint{Host: "kubernetes://" + name + "/" + namespace, Cluster: backend.Cluster{
		Kubeconfig: list, Context: name, Namespace: namespace, StorageClass: settings.StorageClass,
		Storage: int64(settings.Storage), InitImage: settings.InitImage, Arch: settings.Arch,
		StartTimeout: time.Duration(settings.StartTimeout),
	}}, nil
}

func kubeconfigFiles(getenv func(string) string) (files []string, err error) {
	for _, file := range filepath.SplitList(getenv(clientcmd.RecommendedConfigPathEnvVar)) {
		if file == "" {
			continue
		}
		// Later commands and the gateway run in other folders.
		if file, err = filepath.Abs(file); err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	if len(files) > 0 {
		return files, nil
	}
	home, err := state.UserHome(getenv)
	return []string{filepath.Join(home, clientcmd.RecommendedHomeDir, clientcmd.RecommendedFileName)}, err
}

// silenceLibrary keeps client-go from printing. It returns every error that matters.
var silenceLibrary = sync.OnceFunc(func() { klog.SetSlogLogger(slog.New(slog.DiscardHandler)) })

// Open reads the kubeconfig, and asks the cluster nothing yet. home has the guest, and locks.
func Open(at backend.Endpoint, home state.Home, report progress.Reporter) (*Cluster, error) {
	silenceLibrary()
	api := &apiClient{at: at}
	if report != nil {
		api.report = progress.OnceEach(report)
	}
	c := &Cluster{api: api, watcher: podWatcher{api}, runner: runner{api}}
	c.starter = starter{api: api, watcher: c.watcher, runner: c.runner, home: home}
	return c, api.logIn()
}

// Facts asks the cluster about itself, once. They need no right outside the namespace, and so say nothing of nodes.
func (c *Cluster) Facts(ctx context.Context) (backend.Facts, error) {
	c.factsLock.Lock()
	defer c.factsLock.Unlock()
	if c.facts != nil {
		return *c.facts, nil
	}
	namespace, err := get[corev1.Namespace](ctx, c.api, namespaces, c.api.at.Cluster.Namespace)
	if err != nil {
		return backend.Facts{}, err
	} else if namespace == nil {
		return backend.Facts{}, c.api.noNamespace()
	}
	var version struct{ GitVersion string }
	if err := c.api.do(ctx, request{verb: "get", kind: kind{root: "/version"}}, decodeTo(&version)); err != nil {
		return backend.Facts{}, err
	}
	const mostCPUs = 1024
	c.facts = &backend.Facts{
		// All that foundry has made goes with the namespace, so a new one of that name is another back end.
		Endpoint: c.api.at, ID: string(namespace.UID), Name: "Kubernetes", Version: version.GitVersion,
		Arch: c.api.at.Cluster.Arch, CPUs: mostCPUs, Seccomp: true, LimitsMemory: true, LimitsSwap: true,
		LimitsCPU: true, LimitsFix: "have the cluster's administrator set podPidsLimit for the kubelets",
	}
	return *c.facts, nil
}
