package kube

import (
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"foundry/internal/backend"
)

// A pod's volumes are folders of its claim, or of an emptyDir if they go with it. Its init container has both whole.
const (
	filesVolume, filesDir = "files", "/foundry-files"
	claimVolume, claimDir = "claim", "/foundry-claim"
	hostsFile             = "hosts"
)

// addVolumes returns the folders that the init container has to make. Those that the node made would be root's.
func addVolumes(w workload, pod *corev1.Pod, setUp, main, relay *corev1.Container) (folders []string, _ error) {
	files := corev1.VolumeMount{Name: filesVolume, MountPath: filesDir}
	setUp.VolumeMounts, relay.VolumeMounts = []corev1.VolumeMount{files}, []corev1.VolumeMount{files}
	addEmptyDir(pod, filesVolume, corev1.EmptyDirVolumeSource{})
	folders = []string{filesDir}
	for i, from := range w.Mounts {
		mount := corev1.VolumeMount{MountPath: from.Target, ReadOnly: from.ReadOnly}
		switch claim, folder := placeOf(from.Source); {
		case !from.Volume:
			return nil, refusef("a pod can't mount %s, which is on this machine", from.Source)
		case from.Source == "":
			if mount.Name, mount.SubPath = filesVolume, strconv.Itoa(i); from.File {
				break
			}
			folders = append(folders, path.Join(filesDir, mount.SubPath))
			if from.ReadOnly && w.role == mainRole {
				relay.VolumeMounts = append(relay.VolumeMounts, mount) // One of these has the relay's program.
			}
		case pod.Labels[labelClaim] == "":
			addClaim(pod, setUp, claim)
			fallthrough
		case pod.Labels[labelClaim] == claim:
			mount.Name, mount.SubPath = claimVolume, folder
			folders = append(folders, path.Join(claimDir, folder))
		default:
			return nil, refusef("a pod can't mount the volumes of two sandboxes")
		}
		main.VolumeMounts = append(main.VolumeMounts, mount)
	}
	add := func(mount corev1.VolumeMount) bool {
		taken := slices.ContainsFunc(main.VolumeMounts, func(m corev1.VolumeMount) bool {
			return m.MountPath == mount.MountPath
		})
		if !taken {
			main.VolumeMounts = append(main.VolumeMounts, mount)
		}
		return !taken
	}
	if w.role != helperRole {
		add(corev1.VolumeMount{Name: filesVolume, SubPath: hostsFile, MountPath: "/etc/hosts", ReadOnly: true})
	}
	inMemory := w.Tmpfs
	if w.role != serviceRole {
		inMemory = []string{"/tmp", "/var/tmp", "/run"}
	}
	for i, folder := range inMemory {
		target, _, _ := strings.Cut(folder, ":")
		if name := "memory-" + strconv.Itoa(i); add(corev1.VolumeMount{Name: name, MountPath: path.Clean(target)}) {
			addEmptyDir(pod, name, corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory})
		}
	}
	// The relay has its sockets there, so the two containers must share it, as they do the node's smaller one.
	if shm := (corev1.VolumeMount{Name: "shm", MountPath: "/dev/shm"}); w.Limits.SharedMemory > 0 && add(shm) {
		size := bytesOf(w.Limits.SharedMemory)
		addEmptyDir(pod, shm.Name, corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory, SizeLimit: size})
		relay.VolumeMounts = append(relay.VolumeMounts, shm)
	}
	return folders, nil
}

func addEmptyDir(pod *corev1.Pod, name string, source corev1.EmptyDirVolumeSource) {
	volume := corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &source}}
	pod.Spec.Volumes = append(pod.Spec.Volumes, volume)
}

func addClaim(pod *corev1.Pod, setUp *corev1.Container, claim string) {
	pod.Labels[labelClaim] = claim
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claimVolume, VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
	}})
	setUp.VolumeMounts = append(setUp.VolumeMounts, corev1.VolumeMount{Name: claimVolume, MountPath: claimDir})
	// All pods name one group, so the node changes the files' modes only while there are none.
	security := pod.Spec.SecurityContext
	security.FSGroup = new(int64(backend.ClusterUser))
	security.FSGroupChangePolicy = new(corev1.FSGroupChangeOnRootMismatch)
	// Most disks serve one node at a time. The first of these pods may go anywhere.
	pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{labelClaim: claim}},
			TopologyKey:   corev1.LabelHostname,
		}},
	}}
}
