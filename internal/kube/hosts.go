package kube

import (
	"context"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"foundry/internal/fault"
)

func (a *apiClient) podsOn(ctx context.Context, network string) ([]*corev1.Pod, error) {
	return list(ctx, a, pods, labelled(labelNetwork+"="+network), whole[corev1.Pod])
}

// shareHosts gives each pod of a network the others' addresses in its /etc/hosts. They can't reach the cluster's DNS,
// which would be a way out.
func (r runner) shareHosts(ctx context.Context, network string) error {
	members, err := r.api.podsOn(ctx, network)
	if err != nil {
		return err
	}
	write := script{text: `printf %s "$1" >` + filesDir + "/" + hostsFile, args: []string{hostsOf(members)}}
	var group errgroup.Group
	for _, pod := range members {
		if container := ownContainer(pod); container != "" && pod.Annotations[annotationHosts] != "" {
			group.Go(func() error {
				err := r.run(ctx, pod.Name, container, write)
				if err == nil {
					return nil
				}
				now, unknown := r.api.pod(ctx, pod.Name)
				return fault.OnlyIf(unknown != nil || now != nil && !isOver(now) && lossOf(now) == "", err)
			})
		}
	}
	return group.Wait()
}

func hostsOf(members []*corev1.Pod) string {
	var text strings.Builder
	text.WriteString("127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n")
	for _, pod := range members {
		names := strings.Fields(pod.Annotations[annotationHosts])
		if len(names) > 0 && pod.Status.PodIP != "" && !isOver(pod) {
			fmt.Fprintln(&text, pod.Status.PodIP, strings.Join(names, " "))
		}
	}
	return text.String()
}
