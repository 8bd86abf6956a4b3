package kube

import (
	"bytes"
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"foundry/internal/backend"
)

// manifests is the only translation of a spec, so a dry run shows just what the cluster is asked for.
type manifests struct {
	policy *networkingv1.NetworkPolicy
	// gatewayPolicies are those of a remote gateway.
	gatewayPolicies []*networkingv1.NetworkPolicy
	claims          []*corev1.PersistentVolumeClaim
	pods            []*corev1.Pod
	// uploads are those of each pod.
	uploads [][]backend.Upload
}

func manifestsOf(spec backend.Spec, at backend.Cluster) (m manifests, err error) {
	if len(spec.SharedVolumes) > 0 {
		return m, refusef("on a cluster, sandboxes can't share the volume %s", spec.SharedVolumes[0])
	}
	for _, volume := range spec.Volumes {
		name, folder := placeOf(volume)
		i := slices.IndexFunc(m.claims, func(claim *corev1.PersistentVolumeClaim) bool { return claim.Name == name })
		if i < 0 {
			i, m.claims = len(m.claims), append(m.claims, claimOf(name, spec.Owner, at))
		}
		m.claims[i].Annotations[annotationVolume+folder] = volume
	}
	var all []workload
	if spec.Main != nil {
		all = append(all, workload{Service: backend.Service{Container: *spec.Main}, role: mainRole})
	}
	for _, service := range spec.Services {
		all = append(all, workload{Service: service, role: serviceRole})
	}
	for _, w := range all {
		w.id, w.network, w.owner = backend.ContainerID(spec.Name, w.Name), spec.Name, spec.Owner
		pod, err := podOf(w, at)
		if err != nil {
			return m, err
		}
		m.pods, m.uploads = append(m.pods, pod), append(m.uploads, w.Uploads)
	}
	if spec.Subnet.IsValid() || len(all) > 0 {
		m.policy = policyOf(spec.Name, spec.Owner, at)
	}
	if spec.Gateway != nil {
		err = m.addGateway(spec, at)
	}
	return m, err
}

func (m manifests) policies() []*networkingv1.NetworkPolicy {
	if m.policy == nil {
		return m.gatewayPolicies
	}
	return append([]*networkingv1.NetworkPolicy{m.policy}, m.gatewayPolicies...)
}

// closedPolicyOf lets nothing reach the pods of a network, and lets them reach only the control of their proof.
func closedPolicyOf(network string, owner backend.Owner, at backend.Cluster) *networkingv1.NetworkPolicy {
	return &networkingv1.NetworkPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: "networking.k8s.io/v1", Kind: "NetworkPolicy"},
		ObjectMeta: metaOf(network, owner, at),
		Spec: networkingv1.NetworkPolicySpec{
			PodSelector: metav1.LabelSelector{MatchLabels: map[string]string{labelNetwork: objectName(network)}},
			PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress},
			Egress:      []networkingv1.NetworkPolicyEgressRule{toControl(owner.Home)},
		},
	}
}

// policyOf lets the pods of a network reach each other too.
func policyOf(network string, owner backend.Owner, at backend.Cluster) *networkingv1.NetworkPolicy {
	policy := closedPolicyOf(network, owner, at)
	members := []networkingv1.NetworkPolicyPeer{{PodSelector: &policy.Spec.PodSelector}}
	policy.Spec.Ingress = []networkingv1.NetworkPolicyIngressRule{{From: members}}
	policy.Spec.Egress = append(policy.Spec.Egress, networkingv1.NetworkPolicyEgressRule{To: members})
	return policy
}

// claimOf has no owner reference, so that nothing but foundry deletes the work.
func claimOf(name string, owner backend.Owner, at backend.Cluster) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"}, ObjectMeta: metaOf(name, owner, at),
	}
	claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: *bytesOf(at.Storage)}
	if at.StorageClass != "" {
		claim.Spec.StorageClassName = &at.StorageClass
	}
	return claim
}

func bytesOf(size int64) *resource.Quantity { return resource.NewQuantity(size, resource.BinarySI) }

// Render writes a spec's manifests as YAML documents.
func Render(spec backend.Spec) ([]byte, error) {
	m, err := manifestsOf(spec, spec.Endpoint.Cluster)
	if err != nil {
		return nil, err
	}
	var objects []metav1.Object
	for _, policy := range m.policies() {
		objects = append(objects, policy)
	}
	for _, claim := range m.claims {
		objects = append(objects, claim)
	}
	for _, pod := range m.pods {
		objects = append(objects, pod)
	}
	documents := [][]byte{[]byte("# Written by foundry from state.json. Changes here have no effect.\n")}
	for _, object := range objects {
		text, unwritten := yaml.Marshal(object)
		documents, err = append(documents, text), cmp.Or(err, unwritten)
	}
	return bytes.Join(documents, []byte("---\n")), err
}
