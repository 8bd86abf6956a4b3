package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"foundry/internal/backend"
	"foundry/internal/capture"
	"foundry/internal/fault"
)

const checkKubeconfig = "check your kubeconfig, and the settings kubernetes.context and kubernetes.namespace"

func refusef(format string, args ...any) *fault.Error {
	return fault.New(backend.CodeRefused, format, args...)
}

func troublef(format string, args ...any) *fault.Error {
	return fault.New(backend.CodeCluster, format, args...)
}

func (a *apiClient) noNamespace() error {
	return troublef("the cluster has no namespace %s", a.at.Cluster.Namespace).
		Hint("create it with `kubectl create namespace %s`, or set kubernetes.namespace", a.at.Cluster.Namespace)
}

// explain says what the failure of a call means to the user. Only its words tell one refusal from another.
func (a *apiClient) explain(r request, err error) error {
	namespace, says := a.at.Cluster.Namespace, func(words string) bool { return strings.Contains(err.Error(), words) }
	status, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case !answered && says("getting credentials"), apierrors.IsUnauthorized(err):
		return fault.New(fault.Engine, "your login to %s has expired, or is not valid: %w", a.at.Host, err).
			Hint("log in again, until `kubectl --context %s -n %s get pods` works", a.at.Cluster.Context, namespace)
	case apierrors.IsTooManyRequests(err):
		return fault.New(fault.Engine, "the cluster at %s has too many requests: %w", a.at.Host, err).
			Hint("try again later, or with fewer sandboxes at a time")
	case !answered, status.ErrStatus.Code >= http.StatusInternalServerError:
		if failure, ok := errors.AsType[*url.Error](err); ok {
			err = failure.Err
		}
		return fault.New(fault.Engine, "the cluster does not answer at %s: %w", a.at.Host, err).
			Hint("check your network, and try `kubectl --context %s -n %s get pods`", a.at.Cluster.Context, namespace)
	case !apierrors.IsForbidden(err):
		if apierrors.IsNotFound(err) && r.verb == "create" && says("namespaces") {
			return a.noNamespace()
		}
	case says("exceeded quota"), says("failed quota"):
		return troublef("the quota of the namespace %s has no room: %w", namespace, err).
			Hint("stop or destroy other sandboxes, lower --memory, --cpus or kubernetes.storage, or ask for more; "+
				"`kubectl -n %s describe quota` shows what is used", namespace)
	case says("violates PodSecurity"):
		return troublef("the namespace %s refuses the pod: %w", namespace, err).
			Hint("a service that starts as root needs the level baseline; with a numeric user it meets restricted")
	case says("RuntimeClass"):
		return troublef("%w", err).Hint("`kubectl get runtimeclass` lists the values that the setting runtime can have")
	case says(" cannot "):
		return troublef("you may not %s %s in the namespace %s: %w", r.verb, r.kind.resource, namespace, err).
			Hint("`foundry doctor --backend kubernetes` lists the rights that you lack; docs/kubernetes.md has a Role")
	}
	return troublef("the cluster refuses to %s %s: %w", r.verb, r.kind.resource, err)
}

// podTrouble is why waiting for a pod is in vain, or nil.
func podTrouble(pod *corev1.Pod) error {
	if lost := lossOf(pod); lost != "" {
		return troublef("the pod %s %s", pod.Name, lost).Hint("try again")
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if err := containerTrouble(pod, status); err != nil {
			return err
		}
	}
	return nil
}

const initImageHint = "set kubernetes.init_image to an image that the nodes can pull, with sh, sleep and tar"

func containerTrouble(pod *corev1.Pod, status corev1.ContainerStatus) error {
	isOwn := status.Name != mainContainer
	if ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); ended != nil {
		switch why := strings.TrimSpace(ended.Reason + " " + ended.Message); {
		case isOwn && ended.ExitCode != 0 && status.State.Running == nil:
			return troublef("the container %s of the pod %s has failed: %.1024s", status.Name, pod.Name, why).
				Hint("%s; the storage class must let the group %d write", initImageHint, backend.ClusterUser)
		case ended.Reason == "StartError":
			return refusef("start the pod %s: %.1024s", pod.Name, ended.Message)
		}
	}
	waiting := status.State.Waiting
	// A node that pulls many images at once turns some away for the moment.
	if waiting == nil || strings.Contains(waiting.Message, "QPS exceeded") {
		return nil
	}
	switch waiting.Reason {
	case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull":
		hint := "check the name, that the nodes reach its registry, and the imagePullSecrets of the service account"
		if isOwn {
			hint = initImageHint
		}
		return troublef("the cluster can't pull %s: %.1024s", status.Image, waiting.Message).Hint("%s", hint)
	case "CreateContainerConfigError":
		return troublef("start the pod %s: %.1024s", pod.Name, waiting.Message)
	}
	return nil
}

// lossOf says how the cluster has taken a pod away, or is "".
func lossOf(pod *corev1.Pod) string {
	disruption := conditionOf(pod, corev1.DisruptionTarget)
	switch {
	case pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "":
		why := strings.TrimSpace(pod.Status.Message)
		return fmt.Sprintf("was ended by its node (%s): %.512s", pod.Status.Reason, why)
	case disruption.Status == corev1.ConditionTrue:
		return fmt.Sprintf("was evicted (%s): %.512s", disruption.Reason, disruption.Message)
	case pod.DeletionTimestamp != nil:
		return "is being deleted"
	}
	return ""
}

func conditionOf(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PodCondition{}
}

// eventsOf returns what the cluster has said of an object, each thing once.
func (w podWatcher) eventsOf(ctx context.Context, uid string) ([]string, error) {
	query := url.Values{"fieldSelector": {"involvedObject.uid=" + uid}}
	lines, err := list(ctx, w.api, events, query, func(event *corev1.Event) string {
		return fmt.Sprintf("%s %s: %.512s", event.InvolvedObject.Kind, event.Reason, event.Message)
	})
	return slices.Compact(lines), err
}

// claimTrouble returns the events of a pod's claim while that has no volume, and an error if it never will.
func (w podWatcher) claimTrouble(ctx context.Context, pod *corev1.Pod) ([]string, error) {
	name := pod.Labels[labelClaim]
	if name == "" {
		return nil, nil
	}
	claim, err := get[corev1.PersistentVolumeClaim](ctx, w.api, claims, name)
	if err != nil || claim == nil || claim.Status.Phase != corev1.ClaimPending {
		return nil, err
	}
	said, err := w.eventsOf(ctx, string(claim.UID))
	const hint = "set kubernetes.storage_class to one that `kubectl get storageclass` lists"
	switch all := strings.Join(said, "\n"); {
	case strings.Contains(all, "no storage class is set"):
		err = troublef("the cluster has no default storage class%s", capture.Quote(all)).Hint(hint)
	case strings.Contains(all, "storageclass.storage.k8s.io") && strings.Contains(all, "not found"):
		err = troublef("the cluster has no storage class %s%s", w.api.at.Cluster.StorageClass, capture.Quote(all)).
			Hint(hint)
	}
	return said, err
}

// overdue is the failure of a pod that has not started in time. more are its claim's events.
func (w podWatcher) overdue(ctx context.Context, pod *corev1.Pod, more []string) error {
	said, err := w.eventsOf(ctx, string(pod.UID))
	problem, hint := "has not started", "a large image may need a longer kubernetes.start_timeout"
	if scheduled := conditionOf(pod, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
		problem = "has found no node"
		hint = "free or add nodes, check kubernetes.arch, or raise kubernetes.start_timeout if nodes are on their way"
		if len(said) == 0 {
			said = []string{scheduled.Message}
		}
	}
	quoted := capture.Quote(strings.Join(slices.Concat(more, said), "\n"))
	late := troublef("the pod %s %s within %s%s", pod.Name, problem, w.api.at.Cluster.StartTimeout, quoted)
	return errors.Join(late.Hint("%s", hint), err)
}
