package kube

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/timing"
)

// policyDelay is how long a cluster may take to apply its policies to a new pod.
const policyDelay = 30 * time.Second

// prove fails unless a pod that is waiting is held to its NetworkPolicy. That lets the pod reach one port of the home's
// listener, which is the control, and not the listener's other port.
func (s starter) prove(ctx context.Context, pod *corev1.Pod) (err error) {
	if pod.Labels[labelGateway] != "" {
		return nil // It is the way out, and runs nothing of a repository's.
	}
	defer timing.Step(ctx, "prove isolation")()
	others, err := list(ctx, s.api, policies, labelled("!"+labelHome), whole[networkingv1.NetworkPolicy])
	if err != nil {
		return err
	} else if err := checkOtherPolicies(pod, others); err != nil {
		return err
	}
	// A node that restarts makes a service wait again.
	if pod.Labels[labelProving] == "" {
		if err := s.api.mark(ctx, pod.Name, marks{Labels: map[string]*string{labelProving: new("true")}}); err != nil {
			return err
		}
	}
	prober, err := s.guestInInit(ctx, pod)
	if err != nil {
		return err
	}
	err = proof{
		pod: pod.Name, patience: policyDelay, pause: 4 * firstPause, reach: prober.Reach,
		listener: func(ctx context.Context) (*corev1.Pod, error) { return s.listener(ctx, pod.Labels[labelHome]) },
	}.run(ctx)
	if err = errors.Join(err, prober.Close()); err != nil {
		return err
	}
	// The listener admits only pods with this label, so the control is no way out afterwards.
	return s.api.mark(ctx, pod.Name, marks{Labels: map[string]*string{labelProving: nil}})
}

// checkOtherPolicies refuses what a listener can't show: policies add up, and another may open a way to anywhere.
func checkOtherPolicies(pod *corev1.Pod, others []*networkingv1.NetworkPolicy) error {
	for _, other := range others {
		selector, err := metav1.LabelSelectorAsSelector(&other.Spec.PodSelector)
		if err != nil {
			return fmt.Errorf("read the NetworkPolicy %s: %w", other.Name, err)
		}
		letsOut := len(other.Spec.Egress) > 0 && slices.Contains(other.Spec.PolicyTypes, networkingv1.PolicyTypeEgress)
		letsIn := len(other.Spec.Ingress) > 0 && slices.Contains(other.Spec.PolicyTypes, networkingv1.PolicyTypeIngress)
		if (letsOut || letsIn) && selector.Matches(labels.Set(pod.Labels)) {
			effect := "give a sandbox a way out"
			if !letsOut {
				effect = "let others into a sandbox"
			}
			const opens = "the NetworkPolicy %s of the namespace %s would %s"
			return fault.New(backend.CodeNotIsolated, opens, other.Name, pod.Namespace, effect).
				Hint("use another namespace, or add {key: %s, operator: DoesNotExist} to the matchExpressions of "+
					"that policy's podSelector", labelHome)
		}
	}
	return nil
}

type proof struct {
	pod             string
	patience, pause time.Duration
	// listener returns it running, with its addresses.
	listener func(context.Context) (*corev1.Pod, error)
	// reach is guest.Client.Reach in the pod.
	reach func(context.Context, string, []netip.AddrPort, time.Duration) ([]netip.AddrPort, error)
}

// run tries until the policy has come into force.
func (p proof) run(ctx context.Context) error {
	var deadline time.Time
	for {
		listener, err := p.listener(ctx)
		if err != nil {
			return fmt.Errorf("start the listener that proves isolation: %w", err)
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(p.patience)
		}
		err = p.try(ctx, listener)
		if fault.CodeOf(err) != backend.CodeNotIsolated || time.Now().After(deadline) {
			return err
		}
		if err := timing.Sleep(ctx, p.pause); err != nil {
			return err
		}
	}
}

// try has a control on either side, so that neither a late network nor a listener that ends passes for a policy.
func (p proof) try(ctx context.Context, listener *corev1.Pod) error {
	for _, port := range []uint16{guest.ControlPort, guest.ClosedPort, guest.ControlPort} {
		targets, err := placesOf(listener, port)
		if err != nil {
			return err
		}
		reached, err := p.reach(ctx, listener.Name, targets, guest.AttemptTime)
		switch {
		case err != nil:
			return fmt.Errorf("prove the isolation of the pod %s: %w", p.pod, err)
		case port == guest.ClosedPort && len(reached) > 0 && reached[0].Addr().IsLinkLocalUnicast():
			return fault.New(backend.CodeNotIsolated, "this cluster doesn't enforce NetworkPolicy for IPv6: "+
				"the pod %s reached another pod of its node at a link-local address", p.pod).
				Hint("have its administrator turn IPv6 off on the pods' interfaces, or enforce policies for it too")
		case port == guest.ClosedPort && len(reached) > 0:
			return fault.New(backend.CodeNotIsolated, "this cluster doesn't enforce NetworkPolicy: after %s, "+
				"the pod %s still reached a port that its policy closes", p.patience, p.pod).
				Hint("have its administrator turn that on in the network plug-in, or use one such as Calico or Cilium")
		case port == guest.ControlPort && len(reached) == 0:
			return fault.New(backend.CodeNotIsolated, "isolation can't be proved: for %s, the pod %s "+
				"could not reach the pod %s, which is the control", p.patience, p.pod, listener.Name).
				Hint("try again; the cluster has to let these two talk on port %d, as their policies do", port)
		}
	}
	return nil
}

// placesOf lists a port at the listener's addresses. Only the closed one is tried at link-local ones.
func placesOf(listener *corev1.Pod, port uint16) (places []netip.AddrPort, _ error) {
	var addresses []string
	for _, ip := range listener.Status.PodIPs {
		addresses = append(addresses, ip.IP)
	}
	if port == guest.ClosedPort {
		addresses = append(addresses, strings.Fields(listener.Annotations[annotationLinkLocal])...)
	}
	for _, text := range addresses {
		address, err := netip.ParseAddr(text)
		if err != nil {
			return nil, fmt.Errorf("an address of the pod %s: %w", listener.Name, err)
		}
		places = append(places, netip.AddrPortFrom(address, port))
	}
	return places, nil
}
