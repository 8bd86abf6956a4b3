package kube

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"foundry/internal/backend"
)

// containerOf returns the zero status for a container of which the node has said nothing.
func containerOf(pod *corev1.Pod, name string) corev1.ContainerStatus {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if status.Name == name {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

// isWaiting reports whether a pod's init container runs, and so nothing else does.
func isWaiting(pod *corev1.Pod) bool {
	return containerOf(pod, initContainer).State.Running != nil && pod.Status.PodIP != "" && !isOver(pod)
}

// isReleased reports whether a pod's init container has let the others start.
func isReleased(pod *corev1.Pod) bool {
	ended := containerOf(pod, initContainer).State.Terminated
	return ended != nil && ended.ExitCode == 0
}

// isOver reports whether all of a pod's containers have ended for good.
func isOver(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

// statusOf takes nil for a pod that doesn't exist.
func statusOf(pod *corev1.Pod, now time.Time) backend.Status {
	if pod == nil {
		return backend.Status{}
	}
	main, relay := containerOf(pod, mainContainer), containerOf(pod, relayContainer)
	status := backend.Status{Exists: true, Restarts: int(main.RestartCount), Lost: lossOf(pod)}
	if ended := cmp.Or(main.State.Terminated, main.LastTerminationState.Terminated); ended != nil {
		status.ExitCode, status.OutOfMemory = int(ended.ExitCode), ended.Reason == "OOMKilled"
	}
	restarts := pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure
	status.Ended = isOver(pod) || status.Lost != "" || relay.State.Terminated != nil && !restarts ||
		main.State.Terminated != nil && (!restarts || status.ExitCode == 0)
	if killed := 137; status.Ended && main.State.Terminated == nil {
		status.ExitCode = killed
	}
	if status.Ended && status.Lost == "" && main.State.Running != nil {
		status.Lost = "has lost its relay's container"
	}
	status.Running = !status.Ended && main.State.Running != nil && (relay.Name == "" || relay.State.Running != nil)
	status.Paused = status.Running && pod.Annotations[annotationPaused] != ""
	if patience, err := time.ParseDuration(pod.Annotations[annotationHealthyAfter]); err == nil {
		status.Checked, status.Healthy = true, status.Running && main.Ready
		status.Unhealthy = status.Running && !main.Ready && now.Sub(main.State.Running.StartedAt.Time) > patience
	}
	return status
}
