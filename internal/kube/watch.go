package kube

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/timing"
)

// lookAgain is how often a wait looks at what no change of the pod tells: its claim's events, and the time.
const lookAgain = 5 * time.Second

func (a *apiClient) pod(ctx context.Context, name string) (*corev1.Pod, error) {
	return get[corev1.Pod](ctx, a, pods, name)
}

// podWatcher waits for pods to start, change or end, and says why one doesn't.
type podWatcher struct{ api *apiClient }

// awaitPod watches a pod until done, which gets nil for one that doesn't exist. It returns the last that it has seen.
func (w podWatcher) awaitPod(
	ctx context.Context, name string, done func(*corev1.Pod) bool,
) (last *corev1.Pod, _ error) {
	for {
		pod, err := w.api.pod(ctx, name)
		if err != nil {
			return last, err
		} else if last = pod; done(pod) {
			return pod, nil
		}
		query := url.Values{"watch": {"true"}, "fieldSelector": {"metadata.name=" + name}, "timeoutSeconds": {"45"}}
		if pod != nil {
			query.Set("resourceVersion", pod.ResourceVersion)
		}
		finished := false
		err = w.api.do(ctx, request{verb: "watch", kind: pods, query: query}, func(changes io.Reader) error {
			for decoder := json.NewDecoder(changes); !finished; finished = done(last) {
				var event struct {
					Type   watch.EventType
					Object *corev1.Pod
				}
				// Whatever has ended the watch, the next look at the pod makes up for it.
				if decoder.Decode(&event) != nil || event.Type == watch.Error {
					break
				}
				if last = event.Object; event.Type == watch.Deleted {
					last = nil
				}
			}
			return nil //nolint:nilerr // See above.
		})
		if finished || err != nil && fault.CodeOf(err) != fault.Engine {
			return last, err
		}
		if err := timing.Sleep(ctx, firstPause); err != nil {
			return last, context.Cause(ctx)
		}
	}
}

var errLookAgain = errors.New("nothing has changed")

// awaitBriefly is awaitPod for at most limit, after which it fails with errLookAgain.
func (w podWatcher) awaitBriefly(
	ctx context.Context, name string, limit time.Duration, done func(*corev1.Pod) bool,
) (*corev1.Pod, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// The time runs from the first answer, so that a cluster which gives none is not taken for a slow pod.
	var timer *time.Timer
	pod, err := w.awaitPod(ctx, name, func(pod *corev1.Pod) bool {
		if timer == nil {
			timer = time.AfterFunc(limit, func() { cancel(errLookAgain) })
		}
		return done(pod)
	})
	if timer != nil {
		timer.Stop()
	}
	return pod, err
}

// awaitStart waits until a pod is ready for its next step, and explains why if it isn't going to be.
func (w podWatcher) awaitStart(ctx context.Context, name string, ready func(*corev1.Pod) bool) (*corev1.Pod, error) {
	defer timing.Step(ctx, "wait for a pod")()
	over := func(pod *corev1.Pod) bool { return pod == nil || podTrouble(pod) != nil || ready(pod) }
	for limit, began := w.api.at.Cluster.StartTimeout, time.Now(); ; {
		pod, err := w.awaitBriefly(ctx, name, min(lookAgain, limit), over)
		switch {
		case err != nil && !errors.Is(err, errLookAgain):
			return nil, err
		case pod == nil:
			return nil, refusef("there is no pod %s", name)
		case over(pod):
			return pod, podTrouble(pod)
		}
		said, err := w.claimTrouble(ctx, pod)
		if err != nil {
			return nil, err
		} else if time.Since(began) >= limit {
			return nil, w.overdue(ctx, pod, said)
		}
		if scheduled := conditionOf(pod, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
			w.api.report.Note("waiting up to %s for a node: %.512s", limit, scheduled.Message)
		}
	}
}

// AwaitChange implements backend.Watcher.
func (c *Cluster) AwaitChange(ctx context.Context, id backend.ID, from backend.Status) error {
	changed := func(pod *corev1.Pod) bool { return statusOf(pod, time.Now()) != from }
	_, err := c.watcher.awaitBriefly(ctx, objectName(string(id)), lookAgain, changed)
	return fault.OnlyIf(!errors.Is(err, errLookAgain), err)
}
