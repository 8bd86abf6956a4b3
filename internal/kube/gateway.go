package kube

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"

	"foundry/internal/backend"
)

// labelGateway marks the pod of a remote gateway, which alone is not isolated.
const labelGateway = "foundry.gateway"

var podForward = kind{"/api/v1", "pods/portforward", false}

var _ backend.GatewayRunner = (*Cluster)(nil)

// addGateway gives a gateway a network of its own. One policy opens the way out of that, and another the way from
// there into the sandbox's. Neither lets a pod of the sandbox reach anything more.
func (m *manifests) addGateway(spec backend.Spec, at backend.Cluster) error {
	gateway, id := spec.Gateway, backend.GatewayID(spec.Name)
	pod, err := podOf(workload{
		Service: backend.Service{Container: gateway.Container}, role: helperRole,
		id: id, network: string(id), owner: spec.Owner,
	}, at)
	if err != nil {
		return err
	}
	delete(pod.Labels, labelProving)
	main := &pod.Spec.Containers[0]
	pod.Labels[labelGateway], main.Stdin, main.StdinOnce = "true", false, false
	pod.Spec.DNSPolicy, pod.Spec.DNSConfig, pod.Spec.SecurityContext.Sysctls = corev1.DNSClusterFirst, nil, nil
	if gateway.Secret != "" {
		// If it were required, a missing one would only keep the pod waiting. This way the gateway says what it lacks.
		secret := &corev1.SecretVolumeSource{SecretName: gateway.Secret, Optional: new(true)}
		for _, key := range gateway.SecretKeys {
			secret.Items = append(secret.Items, corev1.KeyToPath{Key: key, Path: key})
		}
		volume := corev1.Volume{Name: "secret", VolumeSource: corev1.VolumeSource{Secret: secret}}
		pod.Spec.Volumes = append(pod.Spec.Volumes, volume)
		main.VolumeMounts = append(main.VolumeMounts,
			corev1.VolumeMount{Name: volume.Name, MountPath: gateway.SecretDir, ReadOnly: true})
	}
	out := closedPolicyOf(string(id), spec.Owner, at)
	out.Spec.Egress = []networkingv1.NetworkPolicyEgressRule{{}}
	in := closedPolicyOf(spec.Name, spec.Owner, at)
	in.ObjectMeta = metaOf("from-"+string(id), spec.Owner, at)
	in.Spec.Ingress = []networkingv1.NetworkPolicyIngressRule{{
		From: []networkingv1.NetworkPolicyPeer{{PodSelector: &out.Spec.PodSelector}},
	}}
	m.gatewayPolicies = []*networkingv1.NetworkPolicy{out, in}
	m.pods, m.uploads = append(m.pods, pod), append(m.uploads, gateway.Uploads)
	return nil
}

// Address implements backend.GatewayRunner.
func (c *Cluster) Address(ctx context.Context, id backend.ID) (netip.Addr, error) {
	pod, err := c.api.pod(ctx, objectName(string(id)))
	if err != nil {
		return netip.Addr{}, err
	} else if !statusOf(pod, time.Now()).Running {
		return netip.Addr{}, backend.ErrNotRunning
	}
	return netip.ParseAddr(pod.Status.PodIP)
}

// ForwardPort implements backend.GatewayRunner. It opens no port on this machine.
func (c *Cluster) ForwardPort(ctx context.Context, id backend.ID, port uint16) (io.ReadWriteCloser, error) {
	if err := c.checkRunning(ctx, id); err != nil {
		return nil, err
	}
	r := request{verb: "create", kind: podForward, name: objectName(string(id))}
	var opened io.ReadWriteCloser
	err := c.api.retry(ctx, r, func(ctx context.Context, through *client) error {
		type result struct {
			stream io.ReadWriteCloser
			err    error
		}
		// The library takes no context.
		done := make(chan result)
		go func() {
			stream, err := c.api.forward(through, r, port)
			select {
			case done <- result{stream, err}:
			case <-ctx.Done():
				if err == nil {
					_ = stream.Close() // Nobody is left to tell.
				}
			}
		}()
		select {
		case got := <-done:
			opened = got.stream
			return got.err
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	})
	return opened, err
}

// forward speaks WebSocket, or SPDY to a server that doesn't, as kubectl does.
func (a *apiClient) forward(through *client, r request, port uint16) (io.ReadWriteCloser, error) {
	address := a.build(through, r).URL()
	webSocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(address, through.config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(through.config)
	if err != nil {
		return nil, err
	}
	plain := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, address)
	refusal := make(chan error, 1)
	conn, _, err := portforward.NewFallbackDialerForStreaming(webSocket, plain, needsSPDY(refusal)).
		Dial(portforward.PortForwardProtocolV1Name)
	if err != nil && len(refusal) > 0 {
		return nil, <-refusal
	} else if err != nil {
		return nil, err
	}
	open := func(kind string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, strconv.Itoa(int(port)))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return conn.CreateStream(headers)
	}
	failures, err := open(corev1.StreamTypeError)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	data, err := open(corev1.StreamTypeData)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	go func() {
		// The node writes here if it can't reach the port. The reader of data then sees the end.
		if n, _ := failures.Read(make([]byte, 1)); n > 0 {
			_ = conn.Close()
		}
	}()
	return forwarded{data, conn}, nil
}

type forwarded struct {
	io.ReadWriter
	io.Closer
}
