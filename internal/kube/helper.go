package kube

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/url"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"foundry/internal/backend"
)

// helper is a pod with a policy of its own, which lets nothing in or out.
type helper struct {
	*stream
	close func() error
}

func (h helper) Close() error { return h.close() }

// startHelper runs the program twice. The pod's main process only ends with its stdin, and so with this foundry. The
// stream is that of a second, since the node would write all that a main process prints to its log.
func (c *Cluster) startHelper(ctx context.Context, to backend.Target) (io.ReadWriteCloser, error) {
	name := cmp.Or(string(to.Helper.ID), "foundry-"+to.Helper.Name+"-"+strings.ToLower(rand.Text()[:12]))
	w := workload{Service: backend.Service{Container: *to.Helper}, role: helperRole}
	w.id, w.network, w.owner = backend.ID(name), name, to.Owner
	wanted, err := podOf(w, c.api.at.Cluster)
	if err != nil {
		return nil, err
	}
	var lifeline, program *stream
	remove := sync.OnceValue(func() (err error) {
		for _, opened := range []*stream{program, lifeline} {
			if opened != nil {
				err = errors.Join(err, opened.Close())
			}
		}
		if stays := c.Stop(context.WithoutCancel(ctx), w.id, 0); stays != nil {
			return errors.Join(err, stays)
		}
		return errors.Join(err, c.api.delete(ctx, policies, objectName(name), metav1.DeleteOptions{}))
	})
	start := func() error {
		if err := c.api.applyPolicy(ctx, closedPolicyOf(name, to.Owner, c.api.at.Cluster)); err != nil {
			return err
		}
		pod, err := c.starter.applyPod(ctx, wanted, w.Uploads)
		if err != nil {
			return err
		}
		if err := c.starter.release(ctx, pod); err != nil {
			return err
		}
		lifeline, err = c.api.open(ctx, podAttach, pod.Name, url.Values{"container": {mainContainer}}, nil)
		if err != nil {
			return err
		}
		program, err = c.api.exec(ctx, pod.Name, mainContainer, slices.Concat(w.Entrypoint, w.Command), to.Stderr)
		return err
	}
	if err := start(); err != nil {
		// What has stopped the start often stops the removal in the same words.
		if stays := remove(); stays != nil && stays.Error() != err.Error() {
			err = errors.Join(err, stays)
		}
		return nil, err
	}
	return helper{program, remove}, nil
}
