package kube

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"foundry/internal/backend"
)

// listed is as much of an object as a list needs. The rest of a pod is most of it, and slow to decode.
type listed struct {
	Metadata struct {
		Name                string
		Labels, Annotations map[string]string
		DeletionTimestamp   *metav1.Time
	}
	Spec   struct{ RestartPolicy corev1.RestartPolicy }
	Status corev1.PodStatus
}

// List makes one call for each kind, however many objects there are.
func (c *Cluster) List(ctx context.Context, owner backend.Owner, kinds ...backend.Kind) ([]backend.Resource, error) {
	selector := selectorOf(owner)
	if selector == "" {
		return nil, nil
	}
	stored := map[backend.Kind]kind{
		backend.KindContainer: pods, backend.KindNetwork: policies, backend.KindVolume: claims,
	}
	var all []backend.Resource
	for _, wanted := range kinds {
		found, err := list(ctx, c.api, stored[wanted], labelled(selector), func(item *listed) []backend.Resource {
			return item.resources(wanted)
		})
		if err != nil {
			return nil, err
		}
		all = append(all, slices.Concat(found...)...)
	}
	return slices.DeleteFunc(all, func(r backend.Resource) bool { return !owner.Owns(r.Owner) }), nil
}

// resources has the object's name as each ID, whatever its annotations say: Remove goes by that.
func (l *listed) resources(kind backend.Kind) (all []backend.Resource) {
	meta := metav1.ObjectMeta{
		Name: l.Metadata.Name, Labels: l.Metadata.Labels, Annotations: l.Metadata.Annotations,
		DeletionTimestamp: l.Metadata.DeletionTimestamp,
	}
	found := backend.Resource{Kind: kind, ID: backend.ID(meta.Name), Name: meta.Name, Owner: ownerOf(&meta)}
	if name := meta.Annotations[annotationName]; objectName(name) == meta.Name {
		found.Name = name
	}
	switch {
	case kind == backend.KindContainer:
		pod := &corev1.Pod{ObjectMeta: meta, Status: l.Status}
		pod.Spec.RestartPolicy = l.Spec.RestartPolicy
		found.Status = statusOf(pod, time.Now())
	case meta.DeletionTimestamp != nil:
		return nil
	case kind == backend.KindVolume:
		for _, name := range volumesOf(meta.Annotations) {
			all = append(all, backend.Resource{Kind: kind, ID: found.ID, Name: name, Owner: found.Owner})
		}
	}
	if len(all) == 0 {
		return []backend.Resource{found}
	}
	return all
}

func volumesOf(annotations map[string]string) (names []string) {
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if strings.HasPrefix(key, annotationVolume) {
			names = append(names, annotations[key])
		}
	}
	return names
}

// Remove removes what List has found, even after Ctrl-C.
func (c *Cluster) Remove(ctx context.Context, resource backend.Resource) error {
	ctx, name := context.WithoutCancel(ctx), objectName(string(resource.ID))
	switch resource.Kind {
	case backend.KindContainer:
		return c.Stop(ctx, resource.ID, 0)
	case backend.KindNetwork:
		return c.removePolicy(ctx, name)
	case backend.KindVolume:
		return c.removeVolume(ctx, name, resource.Name)
	}
	return refusef("a cluster has no %s to remove", resource.Kind)
}

// removePolicy refuses to open the network to a pod that may run something of its image.
func (c *Cluster) removePolicy(ctx context.Context, name string) error {
	members, err := c.api.podsOn(ctx, name)
	if err != nil {
		return err
	}
	for _, pod := range members {
		if isReleased(pod) && !isOver(pod) {
			return refusef("the pod %s still needs the NetworkPolicy %s", pod.Name, name)
		}
	}
	return c.api.delete(ctx, policies, name, metav1.DeleteOptions{})
}

// removeVolume deletes a claim with its last volume. Until then, the volume's folder stays.
func (c *Cluster) removeVolume(ctx context.Context, claim, volume string) error {
	_, folder := placeOf(volume)
	left, err := c.api.annotateClaim(ctx, claim, map[string]*string{annotationVolume + folder: nil})
	if err != nil || len(volumesOf(left.Annotations)) > 0 {
		return unlessGone(err)
	}
	return c.api.delete(ctx, claims, claim, metav1.DeleteOptions{})
}
