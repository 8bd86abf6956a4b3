package kube

import (
	"crypto/sha256"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"foundry/internal/backend"
)

// The labels. Stored objects have them, so they can't change.
const (
	labelHome = "foundry.home"
	labelID   = "foundry.id"
	// labelNetwork has the name of the policy that applies to a pod, and labelClaim that of the claim that it mounts.
	labelNetwork = "foundry.network"
	labelClaim   = "foundry.claim"
	// labelProving is on a pod until its isolation is proved.
	labelProving = "foundry.proving"
)

// The annotations, for what need not be a label's value.
const (
	annotationSandbox = "foundry.sandbox"
	// annotationName is what foundry calls the object.
	annotationName = "foundry.name"
	// annotationHosts has a pod's names on its network.
	annotationHosts = "foundry.hosts"
	// annotationHealthyAfter is how long a service may take to pass its health check.
	annotationHealthyAfter = "foundry.healthy-after"
	// annotationGuest is on a pod whose main process is the guest, and annotationPaused while that has paused it.
	annotationGuest  = "foundry.guest"
	annotationPaused = "foundry.paused"
	// annotationLinkLocal has those addresses of the listener.
	annotationLinkLocal = "foundry.link-local"
	// annotationVolume, followed by a folder of a claim, has the name of the volume that this is.
	annotationVolume = "volume.foundry/"
)

// objectName is name, or else a valid name that no other has.
func objectName(name string) string {
	if len(validation.IsDNS1123Label(name)) == 0 {
		return name
	}
	separates := func(c rune) bool { return (c < 'a' || c > 'z') && (c < '0' || c > '9') }
	plain := strings.Join(strings.FieldsFunc(strings.ToLower(name), separates), "-")
	return strings.TrimPrefix(fmt.Sprintf("%.50s-%.6x", plain, sha256.Sum256([]byte(name))), "-")
}

func metaOf(name string, owner backend.Owner, at backend.Cluster) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{
		Name: objectName(name), Namespace: at.Namespace,
		Labels:      map[string]string{"app.kubernetes.io/managed-by": "foundry", labelHome: owner.Home},
		Annotations: map[string]string{annotationName: name},
	}
	if owner.ID != "" {
		meta.Labels[labelID] = owner.ID
	}
	if owner.Name != "" {
		meta.Annotations[annotationSandbox] = owner.Name
	}
	return meta
}

func ownerOf(object metav1.Object) backend.Owner {
	labels := object.GetLabels()
	return backend.Owner{Home: labels[labelHome], ID: labels[labelID], Name: object.GetAnnotations()[annotationSandbox]}
}

// selectorOf takes at least what the owner has, or is "" if that is nothing.
func selectorOf(owner backend.Owner) string {
	switch homes := strings.Trim(owner.Home+","+owner.FormerHome, ","); {
	case owner.Anyone:
		return labelHome
	case owner.ID != "":
		return labelID + "=" + owner.ID
	case homes != "":
		return labelHome + " in (" + homes + ")"
	}
	return ""
}

// placeOf says where a volume lies. Those whose names agree up to the first underscore share a claim.
func placeOf(volume string) (claim, folder string) {
	claim, folder, _ = strings.Cut(volume, "_")
	return objectName(claim), objectName(folder)
}
