package kube

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"foundry/internal/backend"
)

func TestOnlyAGatewaysPodHasTheSecretAndAWayOut(t *testing.T) {
	container := func(name string) backend.Container {
		return backend.Container{Name: name, Image: "image", User: "1000:1000"}
	}
	m, err := manifestsOf(backend.Spec{
		Name: "foundry-box", Main: new(container(backend.MainName)),
		Services: []backend.Service{{Container: container("gateway")}},
		Gateway: &backend.Gateway{
			Container: container("gateway"), Secret: "keys", SecretDir: "/secret", SecretKeys: []string{"KEY"},
		},
	}, backend.Cluster{Namespace: "agents"})
	if err != nil || len(m.pods) != 3 {
		t.Fatalf("got %d pods, and %v", len(m.pods), err)
	}
	for _, pod := range m.pods {
		isGateway := pod.Name == string(backend.GatewayID("foundry-box"))
		hasSecret := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Secret != nil })
		var open, reachable, closedInward bool
		for _, policy := range m.policies() {
			if policy.Spec.PodSelector.MatchLabels[labelNetwork] != pod.Labels[labelNetwork] {
				continue
			}
			anywhere := func(rule networkingv1.NetworkPolicyEgressRule) bool { return len(rule.To) == 0 }
			open = open || slices.ContainsFunc(policy.Spec.Egress, anywhere)
			reachable = reachable || len(policy.Spec.Ingress) > 0
			closedInward = closedInward || slices.Contains(policy.Spec.PolicyTypes, networkingv1.PolicyTypeIngress)
		}
		if hasSecret != isGateway || open != isGateway || reachable == isGateway || !closedInward ||
			*pod.Spec.AutomountServiceAccountToken {
			t.Errorf("%s has the Secret: %t, a way out: %t, a way in: %t", pod.Name, hasSecret, open, reachable)
		}
	}
}
