package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"path/filepath"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/hostprogram"
	"foundry/internal/progress"
	"foundry/internal/timing"
)

const (
	// callTimeout bounds a call with all its attempts.
	callTimeout = time.Minute
	// mostFailures is how often a call may meet a broken connection, or a fault of the server's own.
	mostFailures = 3
	firstPause   = 50 * time.Millisecond
	longestPause = 5 * time.Second
	// maxReply has room for a list of some 50,000 pods.
	maxReply = 1 << 30
)

// apiClient makes the calls to a cluster's API server, repeats them, and explains their failures.
type apiClient struct {
	at     backend.Endpoint
	report progress.Reporter
	// client is replaced when the server no longer takes its credentials.
	client atomic.Pointer[client]
}

// client is a login to the cluster. It has client-go's REST client alone, since the clientset's scheme would
// slow the start of every command.
type client struct {
	config *rest.Config
	rest   *rest.RESTClient
}

// logIn reads the kubeconfig afresh.
func (a *apiClient) logIn() error {
	made, err := newClient(a.at.Cluster, a.report)
	if err != nil {
		return fault.New(fault.Engine, "use the Kubernetes context %q: %w", a.at.Cluster.Context, err).
			Hint(checkKubeconfig)
	}
	a.client.Store(made)
	return nil
}

func newClient(at backend.Cluster, report progress.Reporter) (*client, error) {
	kubeconfig, err := (&clientcmd.ClientConfigLoadingRules{Precedence: filepath.SplitList(at.Kubeconfig)}).Load()
	if err != nil {
		return nil, err
	} else if kubeconfig.Contexts[at.Context] == nil {
		return nil, fmt.Errorf("it is not in %s", at.Kubeconfig)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*kubeconfig, at.Context, &clientcmd.ConfigOverrides{}, nil).
		ClientConfig()
	if err != nil {
		return nil, err
	}
	if plugin := config.ExecProvider; plugin != nil {
		if plugin.Command, err = hostprogram.LookPath(plugin.Command); err != nil {
			return nil, fmt.Errorf("find the program that logs in: %w", err)
		}
		plugin.StdinUnavailable, plugin.StdinUnavailableMessage = true, "foundry keeps its input for the sandbox"
	}
	statuses := runtime.NewScheme()
	metav1.AddToGroupVersion(statuses, schema.GroupVersion{Version: "v1"})
	config.NegotiatedSerializer = serializer.NewCodecFactory(statuses).WithoutConversion()
	// The server says when it has had enough, with 429.
	config.UserAgent, config.QPS, config.WarningHandler = "foundry", -1, warnings(report)
	restClient, err := rest.UnversionedRESTClientFor(config)
	return &client{config, restClient}, err
}

type warnings progress.Reporter

func (w warnings) HandleWarningHeader(_ int, _, text string) {
	progress.Reporter(w).Warn("the cluster warns: %.1024s", text)
}

// request is one call. Its verb is as RBAC spells it.
type request struct {
	verb  string
	kind  kind
	name  string
	query url.Values
	body  []byte
}

func (a *apiClient) build(through *client, r request) *rest.Request {
	method, contentType := http.MethodGet, runtime.ContentTypeJSON
	switch r.verb {
	case "create":
		method = http.MethodPost
	case "delete":
		method = http.MethodDelete
	case "patch":
		method, contentType = http.MethodPatch, "application/merge-patch+json"
	}
	built := through.rest.Verb(method).MaxRetries(0).AbsPath(r.kind.path(a.at.Cluster.Namespace, r.name))
	for name, values := range r.query {
		for _, value := range values {
			built.Param(name, value)
		}
	}
	if r.body != nil {
		built.SetHeader("Content-Type", contentType).Body(r.body)
	}
	return built
}

// do makes a call, and gives read the reply. It may do both more than once.
func (a *apiClient) do(ctx context.Context, r request, read func(io.Reader) error) error {
	return a.retry(ctx, r, func(ctx context.Context, through *client) error {
		// A plug-in that logs in takes no context, and may hang.
		opened := make(chan error, 1)
		var reply io.ReadCloser
		go func() {
			var err error
			reply, err = a.build(through, r).Stream(ctx)
			opened <- err
		}()
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case err := <-opened:
			if err != nil {
				return err
			}
		}
		defer reply.Close()
		return read(io.LimitReader(reply, maxReply))
	})
}

// retry repeats an attempt for as long as its failure may pass, and explains the last one.
func (a *apiClient) retry(ctx context.Context, r request, attempt func(context.Context, *client) error) error {
	outer := ctx
	ctx, cancel := bounded(ctx, callTimeout)
	defer cancel()
	failures, loggedIn := 0, false
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := attempt(ctx, a.client.Load())
		switch {
		case err == nil:
			return nil
		case outer.Err() != nil:
			return context.Cause(outer)
		case ctx.Err() != nil:
			return a.explain(r, context.Cause(ctx))
		case apierrors.IsUnauthorized(err) && !loggedIn:
			// The kubeconfig may have a newer token by now, and a plug-in is asked for one.
			if loggedIn = true; a.logIn() == nil {
				continue
			}
			return a.explain(r, err)
		case apierrors.IsTooManyRequests(err):
			a.report.Note("the cluster asks for fewer requests, so this takes longer")
		case !mayPass(err) || failures == mostFailures:
			return a.explain(r, err)
		default:
			failures++
		}
		seconds, _ := apierrors.SuggestsClientDelay(err)
		if timing.Sleep(ctx, time.Duration(seconds)*time.Second+pause/2+rand.N(pause)) != nil {
			if outer.Err() != nil {
				return context.Cause(outer)
			}
			return a.explain(r, err)
		}
	}
}

func mayPass(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		// A quota that many use at once answers with a conflict.
		return status.ErrStatus.Code >= http.StatusInternalServerError || apierrors.IsConflict(err)
	}
	return errors.Is(err, io.ErrUnexpectedEOF) || utilnet.IsProbableEOF(err) || utilnet.IsConnectionReset(err) ||
		utilnet.IsConnectionRefused(err) || utilnet.IsHTTP2ConnectionLost(err)
}

// bounded ends after limit, or when backend.GiveUpAfter says so.
func bounded(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	silent := func(waited time.Duration) error { return fmt.Errorf("nothing came within %s", waited) }
	ctx, giveUp := context.WithCancelCause(ctx)
	stop := backend.OnGiveUp(ctx, func(waited time.Duration) { giveUp(silent(waited)) })
	ctx, cancel := context.WithTimeoutCause(ctx, limit, silent(limit))
	return ctx, func() { stop(); cancel(); giveUp(nil) }
}
