package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/url"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"foundry/internal/backend"
	"foundry/internal/capture"
	"foundry/internal/fault"
	"foundry/internal/timing"
	"foundry/state"
)

// removalTimeout is how long a pod may take to go, once its grace is over.
const removalTimeout = 2 * time.Minute

// starter makes pods, proves their isolation, and lets them start.
type starter struct {
	api     *apiClient
	watcher podWatcher
	runner  runner
	// home has the guest, and the listener's lock.
	home state.Home
}

// Start lets a pod's containers start, and waits until they have. One that has ended can't be started again.
func (c *Cluster) Start(ctx context.Context, id backend.ID) error {
	defer timing.Step(ctx, "start a container")()
	pod, err := c.watcher.awaitStart(ctx, objectName(string(id)), isAtStart)
	if err != nil {
		return err
	} else if statusOf(pod, time.Now()).Ended {
		return refusef("the pod %s has ended", pod.Name)
	}
	policy, err := get[networkingv1.NetworkPolicy](ctx, c.api, policies, pod.Labels[labelNetwork])
	if err != nil {
		return err
	} else if policy == nil {
		return refusef("the pod %s has lost its NetworkPolicy", pod.Name)
	}
	return c.starter.release(ctx, pod)
}

func isAtStart(pod *corev1.Pod) bool { return isWaiting(pod) || isReleased(pod) || isOver(pod) }

// release proves a pod's isolation, ends its init container, and waits for the others. No pod runs anything of its
// image without it.
func (s starter) release(ctx context.Context, pod *corev1.Pod) error {
	if !isReleased(pod) {
		if err := s.prove(ctx, pod); err != nil {
			return err
		}
		if err := s.endInit(ctx, pod.Name); err != nil {
			return err
		}
	}
	_, err := s.watcher.awaitStart(ctx, pod.Name, func(pod *corev1.Pod) bool {
		status := statusOf(pod, time.Now())
		return status.Running || status.Ended || status.Restarts > 0
	})
	return err
}

func (s starter) endInit(ctx context.Context, name string) (err error) {
	for range mostFailures {
		err = s.runner.runOnce(ctx, name, initContainer, script{text: releaseScript})
		if err == nil || fault.CodeOf(err) == backend.CodeCluster || ctx.Err() != nil {
			return err
		}
		// The script may have ended with the container that it has ended.
		moved := func(pod *corev1.Pod) bool { return pod == nil || !isWaiting(pod) }
		if _, unmoved := s.watcher.awaitBriefly(ctx, name, lookAgain, moved); !errors.Is(unmoved, errLookAgain) {
			return unmoved
		}
	}
	return err
}

// Stop deletes a pod, and waits until it is gone. Its grace is at least a second: with none, the cluster would
// forget the pod while its programs still write.
func (c *Cluster) Stop(ctx context.Context, id backend.ID, grace time.Duration) error {
	return c.watcher.stop(ctx, id, grace)
}

func (w podWatcher) stop(ctx context.Context, id backend.ID, grace time.Duration) error {
	name, seconds := objectName(string(id)), max(1, int64(math.Ceil(grace.Seconds())))
	pod, err := w.api.pod(ctx, name)
	if err != nil || pod == nil {
		return err
	}
	if err := w.api.delete(ctx, pods, name, metav1.DeleteOptions{GracePeriodSeconds: &seconds}); err != nil {
		return err
	}
	began := time.Now()
	patient, cancel := bounded(ctx, grace+removalTimeout)
	defer cancel()
	_, err = w.awaitPod(patient, name, func(now *corev1.Pod) bool { return now == nil || now.UID != pod.UID })
	if err == nil || ctx.Err() != nil || patient.Err() == nil {
		return err
	}
	stays := fault.New(fault.Engine, "the pod %s has yet to end: %w", name, err)
	if time.Since(began) < grace+removalTimeout {
		return stays
	}
	const force = "try again; if its node %s is gone for good, `kubectl -n %s delete pod %s --force`"
	return stays.Hint(force, pod.Spec.NodeName, pod.Namespace, name)
}

// Inspect returns a pod's state.
func (c *Cluster) Inspect(ctx context.Context, id backend.ID) (backend.Status, error) {
	pod, err := c.api.pod(ctx, objectName(string(id)))
	return statusOf(pod, time.Now()), err
}

// Logs returns the last lines that a pod's main container has printed.
func (c *Cluster) Logs(ctx context.Context, id backend.ID) (string, error) {
	var output capture.Tail
	err := c.CopyLogs(ctx, id, &output, backend.LogOptions{Tail: new(40)})
	return string(output.Kept), err
}

// CopyLogs implements backend.LogReader. A log goes with its pod.
func (c *Cluster) CopyLogs(ctx context.Context, id backend.ID, to io.Writer, options backend.LogOptions) error {
	r := request{verb: "get", kind: podLog, name: objectName(string(id)), query: url.Values{
		"container": {mainContainer}, "follow": {strconv.FormatBool(options.Follow)},
	}}
	if options.Tail != nil {
		r.query.Set("tailLines", strconv.Itoa(*options.Tail))
	}
	if pod, err := c.api.pod(ctx, r.name); err != nil {
		return err
	} else if pod == nil {
		return refusef("there is no pod %s, and a cluster keeps no output of one that has stopped", r.name)
	}
	if !options.Follow {
		var cancel context.CancelFunc
		ctx, cancel = bounded(ctx, callTimeout)
		defer cancel()
	}
	var output io.ReadCloser
	err := c.api.retry(ctx, r, func(_ context.Context, through *client) (err error) {
		output, err = c.api.build(through, r).Stream(ctx)
		return err
	})
	if err != nil {
		return err
	}
	defer output.Close()
	if _, err := io.Copy(to, output); err != nil {
		return fmt.Errorf("read the output of the pod %s: %w", r.name, err)
	}
	return nil
}
