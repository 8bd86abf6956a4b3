package kube

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"foundry/internal/backend"
)

// A pod's containers. A helper has no relay. In a service's pod, that container only takes the hosts file.
const initContainer, mainContainer, relayContainer = "init", "main", "relay"

type role int

const (
	mainRole role = iota
	serviceRole
	helperRole
)

// workload is a container that is to be a pod.
type workload struct {
	backend.Service
	role    role
	id      backend.ID
	network string
	owner   backend.Owner
}

func podOf(w workload, at backend.Cluster) (*corev1.Pod, error) {
	if w.MayChown || w.MayChangeAnyFile || w.Network != "" || w.Address.IsValid() || len(w.Hosts) > 0 {
		return nil, refusef("on a cluster, %s can have neither privileges nor a network of its choice", w.Name)
	}
	security, err := securityOf(w)
	if err != nil {
		return nil, err
	}
	pod := &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: metaOf(string(w.id), w.owner, at),
		Spec: isolatedPod(w, at),
	}
	pod.Labels[labelNetwork], pod.Labels[labelProving] = objectName(w.network), "true"
	if w.role != serviceRole && slices.Equal(w.Entrypoint, []string{guestPath}) {
		pod.Annotations[annotationGuest] = "true"
	}
	main := corev1.Container{
		Name: mainContainer, Image: w.Image, ImagePullPolicy: corev1.PullIfNotPresent,
		Command: literal(w.Entrypoint...), Args: literal(w.Command...), WorkingDir: w.WorkingDir,
		Stdin: w.Stdin || w.role == helperRole, StdinOnce: w.role == helperRole, TTY: w.TTY,
		Resources: resourcesOf(w.Limits), SecurityContext: security,
	}
	if w.Entrypoint != nil && len(w.Entrypoint) == 0 {
		main.Command, main.Args = main.Args, nil // The cluster takes an empty entrypoint for the image's.
	}
	for _, name := range slices.Sorted(maps.Keys(w.Env)) {
		main.Env = append(main.Env, corev1.EnvVar{Name: name, Value: literal(w.Env[name])[0]})
	}
	if probe, patience := probeOf(w.Health); probe != nil {
		main.ReadinessProbe, pod.Annotations[annotationHealthyAfter] = probe, patience.String()
	}
	setUp, relay := ownContainers(security, at)
	folders, err := addVolumes(w, pod, &setUp, &main, &relay)
	if err != nil {
		return nil, err
	}
	// A pod that a killed command has left waiting ends by itself. A service's user may be anyone.
	waitFor, umask := "86400", "022"
	switch w.role {
	case helperRole:
		waitFor = "3600"
	case serviceRole:
		umask = "0"
	}
	setUp.Command = literal(append([]string{"sh", "-c", initScript, "sh", waitFor, umask}, folders...)...)
	pod.Spec.InitContainers, pod.Spec.Containers = []corev1.Container{setUp}, []corev1.Container{main}
	if w.role != helperRole {
		pod.Spec.Containers = append(pod.Spec.Containers, relay)
		names := slices.Concat([]string{w.Name}, w.Aliases, []string{cmp.Or(pod.Spec.Hostname, pod.Name)})
		pod.Annotations[annotationHosts] = strings.Join(names, " ")
	}
	return pod, nil
}

// isolatedPod is told nothing of the cluster, and asks only the relay for names.
func isolatedPod(w workload, at backend.Cluster) corev1.PodSpec {
	spec := corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, AutomountServiceAccountToken: new(false),
		EnableServiceLinks: new(false), TerminationGracePeriodSeconds: new(int64(5)),
		DNSPolicy: corev1.DNSNone, DNSConfig: &corev1.PodDNSConfig{Nameservers: []string{"127.0.0.2"}},
		NodeSelector: map[string]string{corev1.LabelOSStable: "linux", corev1.LabelArchStable: at.Arch},
		SecurityContext: &corev1.PodSecurityContext{
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			// The relay listens for DNS and HTTP without a capability.
			Sysctls: []corev1.Sysctl{{Name: "net.ipv4.ip_unprivileged_port_start", Value: "0"}},
		},
	}
	if w.Hostname != "" {
		spec.Hostname = objectName(w.Hostname)
	}
	if w.Restart {
		spec.RestartPolicy = corev1.RestartPolicyOnFailure
	}
	if w.Init {
		spec.ShareProcessNamespace = new(true) // The pause container is then the first process.
	}
	if w.Runtime != "" && !w.UsualRuntime {
		spec.RuntimeClassName = &w.Runtime
	}
	return spec
}

// ownContainers are those of the init image. The init container has the main one's user, whose folders it makes.
func ownContainers(main *corev1.SecurityContext, at backend.Cluster) (setUp, relay corev1.Container) {
	uid, relayUID := int64(backend.ClusterUser), int64(65533)
	if main.RunAsNonRoot != nil {
		uid = *main.RunAsUser
	}
	if uid == relayUID {
		relayUID--
	}
	gid := cmp.Or(main.RunAsGroup, new(int64(backend.ClusterUser)))
	own := func(name string, uid int64) corev1.Container {
		resources := resourcesOf(backend.Limits{Memory: 256 << 20, CPUs: 1})
		resources.Requests = amounts(10, 32<<20)
		return corev1.Container{
			Name: name, Image: at.InitImage, ImagePullPolicy: corev1.PullIfNotPresent, WorkingDir: "/",
			Resources: resources, SecurityContext: restricted(uid, gid),
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		}
	}
	setUp, relay = own(initContainer, uid), own(relayContainer, relayUID)
	relay.Command = literal("sh", "-c", idleScript)
	return setUp, relay
}

// restricted meets the Pod Security level of that name.
func restricted(uid int64, gid *int64) *corev1.SecurityContext {
	return &corev1.SecurityContext{
		RunAsUser: &uid, RunAsGroup: gid, RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false),
		ReadOnlyRootFilesystem: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}
}

// securityOf is restricted, but for a service that may start as root. That one meets the level baseline.
func securityOf(w workload) (*corev1.SecurityContext, error) {
	var ids [2]*int64
	for i, part := range strings.SplitN(w.User, ":", 2) {
		if part == "root" {
			part = "0"
		}
		if id, err := strconv.ParseInt(part, 10, 32); err == nil {
			ids[i] = &id
		} else if part != "" {
			return nil, refusef("on a cluster, the user %q of %s must be a number", w.User, w.Name).
				Hint("give the uid that its image has for that name, or leave the user out")
		}
	}
	uid, gid := ids[0], ids[1]
	security := restricted(*cmp.Or(uid, new(int64)), gid)
	security.ReadOnlyRootFilesystem = new(w.ReadOnly || w.role != serviceRole && !w.WritableRoot)
	if uid != nil && *uid != 0 {
		return security, nil
	} else if w.role != serviceRole {
		return nil, refusef("on a cluster, %s can't run as root", w.Name)
	}
	security.RunAsUser, security.RunAsNonRoot = uid, nil
	security.Capabilities.Add = []corev1.Capability{
		"CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "NET_BIND_SERVICE", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT",
	}
	return security, nil
}

// resourcesOf leaves no limit open, since a quota would refuse that. It requests little: an agent mostly waits.
func resourcesOf(limits backend.Limits) corev1.ResourceRequirements {
	milliCPUs, memory := cmp.Or(int64(limits.CPUs*1000), 4000), cmp.Or(limits.Memory, 8<<30)
	return corev1.ResourceRequirements{
		Limits: amounts(milliCPUs, memory), Requests: amounts(min(milliCPUs, 100), min(memory, max(memory/16, 64<<20))),
	}
}

func amounts(milliCPUs, memory int64) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(milliCPUs, resource.DecimalSI),
		corev1.ResourceMemory: *bytesOf(memory),
	}
}

// probeOf also returns how long the check may fail after a start, with Docker's defaults.
func probeOf(check *backend.HealthCheck) (*corev1.Probe, time.Duration) {
	if check == nil || len(check.Test) < 2 {
		return nil, 0
	}
	command := check.Test[1:]
	if check.Test[0] == "CMD-SHELL" {
		command = []string{"/bin/sh", "-c", strings.Join(command, " ")}
	}
	const usual = 30 * time.Second
	interval, timeout := cmp.Or(check.Interval, usual), cmp.Or(check.Timeout, usual)
	retries := min(cmp.Or(check.Retries, 3), 1000)
	seconds := func(d time.Duration) int32 { return int32(min(max(1, d/time.Second), 86400)) }
	probe := &corev1.Probe{
		PeriodSeconds: seconds(interval), TimeoutSeconds: seconds(timeout), FailureThreshold: int32(retries),
	}
	probe.Exec = &corev1.ExecAction{Command: command}
	// The node's clock is not this machine's, and it reports with a delay.
	return probe, check.StartPeriod + time.Duration(retries+1)*max(interval, time.Second) + timeout + lookAgain
}

// literal keeps the cluster from taking $(NAME) for a variable.
func literal(texts ...string) (escaped []string) {
	for _, text := range texts {
		escaped = append(escaped, strings.ReplaceAll(text, "$", "$$"))
	}
	return escaped
}
