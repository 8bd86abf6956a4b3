package kube

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"foundry/internal/backend"
)

// Apply makes the policy before any pod, and returns once each new pod waits for Start with its uploads.
func (c *Cluster) Apply(ctx context.Context, spec backend.Spec) error {
	if spec.Main != nil {
		facts, err := c.Facts(ctx)
		if err := cmp.Or(err, facts.Check(*spec.Main)); err != nil {
			return err
		}
	}
	wanted, err := manifestsOf(spec, c.api.at.Cluster)
	if err != nil {
		return err
	}
	for _, policy := range wanted.policies() {
		if err := c.api.applyPolicy(ctx, policy); err != nil {
			return err
		}
	}
	for _, claim := range wanted.claims {
		if err := c.api.applyClaim(ctx, claim); err != nil {
			return err
		}
	}
	for i, pod := range wanted.pods {
		if _, err := c.starter.applyPod(ctx, pod, wanted.uploads[i]); err != nil {
			return err
		}
	}
	if len(wanted.pods) == 0 || wanted.policy == nil {
		return nil
	}
	return c.runner.shareHosts(ctx, wanted.policy.Name)
}

func (a *apiClient) applyPolicy(ctx context.Context, wanted *networkingv1.NetworkPolicy) error {
	found, err := ensure(ctx, a, policies, wanted)
	if err == nil && !equality.Semantic.DeepEqual(found.Spec, wanted.Spec) {
		return refusef("the NetworkPolicy %s is not as foundry made it", wanted.Name).
			Hint("stop the sandbox and start it again; if that doesn't help, a webhook of the cluster changes policies")
	}
	return err
}

func (a *apiClient) applyClaim(ctx context.Context, wanted *corev1.PersistentVolumeClaim) error {
	found, err := ensure(ctx, a, claims, wanted)
	if err != nil {
		return err
	} else if found.DeletionTimestamp != nil {
		return refusef("the claim %s is being deleted", found.Name)
	}
	added := map[string]*string{}
	for key, value := range wanted.Annotations {
		if found.Annotations[key] != value {
			added[key] = &value
		}
	}
	if len(added) > 0 {
		_, err = a.annotateClaim(ctx, wanted.Name, added)
	}
	return err
}

// annotateClaim removes the annotations that are nil.
func (a *apiClient) annotateClaim(
	ctx context.Context, name string, annotations map[string]*string,
) (*metav1.PartialObjectMetadata, error) {
	var patch struct {
		Metadata struct {
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.Annotations = annotations
	return change[metav1.PartialObjectMetadata](ctx, a, request{verb: "patch", kind: claims, name: name}, patch)
}

// applyPod replaces a pod that has ended, and leaves one that has started as it is.
func (s starter) applyPod(ctx context.Context, wanted *corev1.Pod, uploads []backend.Upload) (*corev1.Pod, error) {
	pod, err := ensure(ctx, s.api, pods, wanted)
	if err == nil && statusOf(pod, time.Now()).Ended {
		if err = s.watcher.stop(ctx, backend.ID(pod.Name), 0); err == nil {
			pod, err = ensure(ctx, s.api, pods, wanted)
		}
	}
	if err != nil || isReleased(pod) {
		return pod, err
	}
	if pod, err = s.watcher.awaitStart(ctx, pod.Name, isAtStart); err != nil || !isWaiting(pod) {
		return pod, err
	}
	return pod, s.runner.upload(ctx, pod, uploads, true)
}
