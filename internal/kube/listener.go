package kube

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"path"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"foundry/internal/backend"
	"foundry/internal/guest"
	"foundry/internal/guest/guestbin"
	"foundry/internal/safefs"
	"foundry/state"
)

// guestPath is where a pod has the guest, if it has one.
const guestPath = "/foundry/relay"

// listenerName is that of the one pod at which all proofs of a home aim. It ends by itself when none has come for a
// while, and so a command that starts several pods waits for it at most once.
func listenerName(home string) string { return objectName("foundry-listener-" + home) }

// toControl is the rule by which a pod may reach the control.
func toControl(home string) networkingv1.NetworkPolicyEgressRule {
	listener := &metav1.LabelSelector{MatchLabels: map[string]string{labelNetwork: listenerName(home)}}
	port := networkingv1.NetworkPolicyPort{
		Protocol: new(corev1.ProtocolTCP), Port: new(intstr.FromInt32(guest.ControlPort)),
	}
	return networkingv1.NetworkPolicyEgressRule{
		To: []networkingv1.NetworkPolicyPeer{{PodSelector: listener}}, Ports: []networkingv1.NetworkPolicyPort{port},
	}
}

// listenerPolicy admits the pods that are being proved on every port, so that only their own policy can stop them.
func listenerPolicy(home string, at backend.Cluster) *networkingv1.NetworkPolicy {
	policy := closedPolicyOf(listenerName(home), backend.Owner{Home: home}, at)
	proving := &metav1.LabelSelector{MatchLabels: map[string]string{labelHome: home, labelProving: "true"}}
	policy.Spec.Ingress = []networkingv1.NetworkPolicyIngressRule{
		{From: []networkingv1.NetworkPolicyPeer{{PodSelector: proving}}},
	}
	policy.Spec.Egress = nil
	return policy
}

// listener starts it if need be. It has the init image, and runs nothing but the guest.
func (s starter) listener(ctx context.Context, home string) (*corev1.Pod, error) {
	name := listenerName(home)
	runs := func(pod *corev1.Pod) bool { return statusOf(pod, time.Now()).Running }
	if err := s.api.applyPolicy(ctx, listenerPolicy(home, s.api.at.Cluster)); err != nil {
		return nil, err
	}
	pod, err := s.api.pod(ctx, name)
	if err != nil || runs(pod) {
		return pod, err
	}
	w := workload{role: helperRole, id: backend.ID(name), network: name, owner: backend.Owner{Home: home}}
	w.Container = backend.Container{
		Name: "listener", Image: s.api.at.Cluster.InitImage, User: "65533:65533", WorkingDir: "/",
		Entrypoint: []string{guestPath}, Command: []string{guest.MainArgument, guest.ListenArgument, name},
		Mounts: []backend.Mount{{Target: path.Dir(guestPath), Volume: true}},
		Limits: backend.Limits{Memory: 64 << 20, CPUs: 0.1},
	}
	wanted, err := podOf(w, s.api.at.Cluster)
	if err != nil {
		return nil, err
	}
	delete(wanted.Labels, labelProving)
	wanted.Spec.Containers[0].Resources.Requests = amounts(10, 16<<20)
	upload := backend.Upload{Dir: path.Dir(guestPath), Write: func(to backend.Archive) error {
		return s.writeGuest(ctx, to, path.Base(guestPath))
	}}
	err = state.WithLock(ctx, s.home.Lock("listener", home), nil, func() error {
		if pod, err = s.applyPod(ctx, wanted, []backend.Upload{upload}); err == nil && !isReleased(pod) {
			err = s.releaseListener(ctx, pod)
		}
		if err == nil {
			pod, err = s.watcher.awaitStart(ctx, name, func(pod *corev1.Pod) bool { return runs(pod) || isOver(pod) })
		}
		return err
	})
	return pod, err
}

// releaseListener first notes its link-local addresses, which a pod has even where the cluster has no IPv6.
func (s starter) releaseListener(ctx context.Context, pod *corev1.Pod) error {
	inside, err := s.guestInInit(ctx, pod)
	if err != nil {
		return err
	}
	places, err := inside.Listen(ctx, pod.Name)
	if err := errors.Join(err, inside.Close()); err != nil {
		return err
	}
	var addresses []string
	for _, place := range places {
		if place.Addr().Is6() && place.Addr().IsLinkLocalUnicast() {
			addresses = append(addresses, place.Addr().String())
		}
	}
	noted := marks{Annotations: map[string]*string{annotationLinkLocal: new(strings.Join(addresses, " "))}}
	if err := s.api.mark(ctx, pod.Name, noted); err != nil {
		return err
	}
	return s.endInit(ctx, pod.Name)
}

// guestInInit returns a client for the guest in a pod's init container, and puts it there for a pod that has none.
func (s starter) guestInInit(ctx context.Context, pod *corev1.Pod) (_ *guest.Client, err error) {
	program, _ := pathInInit(pod, guestPath)
	if program == "" || pod.Annotations[annotationGuest] == "" {
		program = filesDir + "/guest"
		unpack := script{text: "tar -xof - -C /", input: func(to io.Writer) error {
			archive := tar.NewWriter(to)
			return errors.Join(s.writeGuest(ctx, archive, path.Join(".", program)), archive.Close())
		}}
		err = s.runner.run(ctx, pod.Name, initContainer, unpack)
	}
	return &guest.Client{Connect: func(ctx context.Context) (io.ReadWriteCloser, error) {
		return s.api.exec(ctx, pod.Name, initContainer, []string{program, guest.MainArgument, guest.StdioArgument}, nil)
	}}, err
}

func (s starter) writeGuest(ctx context.Context, to backend.Archive, name string) (err error) {
	compiling := func() { s.api.report.Step("Compiling the relay, once") }
	program, err := guestbin.Locate(ctx, s.api.at.Cluster.Arch, s.home.Cache("relay"), compiling)
	if err != nil {
		return err
	}
	dir, base := safefs.Split(program)
	content, err := dir.ReadFile(base, 1<<30)
	if err != nil {
		return err
	}
	if err := to.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))}); err != nil {
		return err
	}
	_, err = to.Write(content)
	return err
}
