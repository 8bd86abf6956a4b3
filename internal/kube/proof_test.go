package kube

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/guest"
)

func TestTheProofPassesOnlyBetweenTwoControls(t *testing.T) {
	// Each letter is the network at one attempt, and the last one stays: open, down, enforced, or that but for IPv6, or
	// but for link-local addresses.
	for network, want := range map[string]string{
		"e": "", "oooooe": "", "ddde": "", "o": "doesn't enforce NetworkPolicy", "4": "doesn't enforce NetworkPolicy",
		"d": "can't be proved", "od": "can't be proved", "ddo": "doesn't enforce NetworkPolicy", "l": "link-local",
	} {
		listener := &corev1.Pod{Status: corev1.PodStatus{PodIPs: []corev1.PodIP{{IP: "127.0.0.1"}, {IP: "::1"}}}}
		listener.Annotations = map[string]string{annotationLinkLocal: "fe80::1"}
		attempts := 0
		p := proof{listener: func(context.Context) (*corev1.Pod, error) { return listener, nil }}
		p.reach = func(_ context.Context, _ string, at []netip.AddrPort, _ time.Duration) ([]netip.AddrPort, error) {
			now := network[min(attempts, len(network)-1)]
			attempts++
			return slices.DeleteFunc(at, func(at netip.AddrPort) bool {
				closed := now == 'e' || now == '4' && at.Addr().Is4() || now == 'l' && at.Addr().IsLoopback()
				return now == 'd' || at.Port() == guest.ClosedPort && closed
			}), nil
		}
		p.patience, p.pause = time.Minute, time.Second
		var err error
		synctest.Test(t, func(t *testing.T) { err = p.run(t.Context()) })
		if want == "" && err != nil ||
			want != "" && (fault.CodeOf(err) != backend.CodeNotIsolated || !strings.Contains(fmt.Sprint(err), want)) {
			t.Errorf("with the network %s: got %v, want %q", network, err, want)
		}
	}
}

func TestAnotherPolicyThatLetsAPodOutIsRefused(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{labelHome: "home"}}}
	egress, out := []networkingv1.PolicyType{networkingv1.PolicyTypeEgress}, []networkingv1.NetworkPolicyEgressRule{{}}
	notOurs := metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: labelHome, Operator: metav1.LabelSelectorOpDoesNotExist},
	}}
	for name, c := range map[string]struct {
		spec    networkingv1.NetworkPolicySpec
		refused bool
	}{
		"lets all out": {networkingv1.NetworkPolicySpec{PolicyTypes: egress, Egress: out}, true},
		"lets others out": {
			networkingv1.NetworkPolicySpec{PolicyTypes: egress, Egress: out, PodSelector: notOurs}, false,
		},
		"lets nothing out": {networkingv1.NetworkPolicySpec{PolicyTypes: egress}, false},
	} {
		err := checkOtherPolicies(pod, []*networkingv1.NetworkPolicy{{Spec: c.spec}})
		if (fault.CodeOf(err) == backend.CodeNotIsolated) != c.refused {
			t.Errorf("a policy that %s: %v", name, err)
		}
	}
}

func TestAnotherPolicyThatLetsOthersInIsRefused(t *testing.T) {
	other := &networkingv1.NetworkPolicy{}
	other.Spec.PolicyTypes = []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}
	must(t, checkOtherPolicies(&corev1.Pod{}, []*networkingv1.NetworkPolicy{other}))
	other.Spec.Ingress = []networkingv1.NetworkPolicyIngressRule{{}}
	err := checkOtherPolicies(&corev1.Pod{}, []*networkingv1.NetworkPolicy{other})
	wantFault(t, err, backend.CodeNotIsolated, "let others into", "DoesNotExist")
}
