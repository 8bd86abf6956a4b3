package kube

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"foundry/internal/backend"
)

// podWith reads a pod's status from YAML.
func podWith(t *testing.T, status string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "a", UID: "pod", Labels: map[string]string{labelClaim: "c"}}}
	must(t, yaml.UnmarshalStrict([]byte(status), &pod.Status))
	return pod
}

const (
	waitingStatus = "{podIP: 127.0.0.3, initContainerStatuses: [{name: init, state: {running: {}}}]}"
	runningStatus = "{initContainerStatuses: [{name: init, state: {terminated: {exitCode: 0}}}], " +
		"containerStatuses: [{name: main, state: {running: {}}}, {name: relay, state: {running: {}}}]}"
)

type podEvent struct {
	Type   string
	Object *corev1.Pod
}

func TestWaitingWatchesAndSurvivesADroppedWatch(t *testing.T) {
	t.Parallel()
	var watches atomic.Int32
	s := newAPIServer(t, func(w http.ResponseWriter, r *http.Request) {
		if !isWatch(r) {
			reply(w, podWith(t, ""))
			return
		}
		for range 20 {
			reply(w, podEvent{"MODIFIED", podWith(t, "")})
		}
		if watches.Add(1) > 1 {
			reply(w, podEvent{"MODIFIED", podWith(t, waitingStatus)})
		}
	})
	_, err := s.watcher.awaitStart(t.Context(), "a", isWaiting)
	must(t, err)
	s.wantCalls("GET pods/a, WATCH, GET pods/a, WATCH")
}

func TestStopWaitsUntilThePodIsGone(t *testing.T) {
	s := newAPIServer(t, func(w http.ResponseWriter, r *http.Request) {
		var options metav1.DeleteOptions
		if r.Method == http.MethodDelete && (decodeTo(&options)(r.Body) != nil || *options.GracePeriodSeconds != 1) {
			t.Error("the pod is deleted by force, while its programs may still write")
		}
		if isWatch(r) {
			reply(w, podEvent{"DELETED", podWith(t, runningStatus)})
		} else {
			reply(w, podWith(t, runningStatus))
		}
	})
	must(t, s.Stop(t.Context(), "a", 0))
	s.wantCalls("GET pods/a, DELETE pods/a, GET pods/a, WATCH")
}

func TestAPodThatCannotStartIsExplained(t *testing.T) {
	t.Parallel()
	const unscheduled = `{conditions: [{type: PodScheduled, status: "False", message: no node}]}`
	pulling := func(list, name, message string) string {
		return "{" + list + ": [{name: " + name + ", image: x/y, state: {waiting: {reason: ErrImagePull, message: " +
			message + "}}}]}"
	}
	for _, c := range []struct{ status, claimEvent, want string }{
		{unscheduled, "waiting for first consumer", "found no node within 10ms\n  Claim R: waiting for first " +
			"consumer\n  Pod R: Insufficient memory"},
		{unscheduled, "no persistent volumes available and no storage class is set", "no default storage class"},
		{unscheduled, `storageclass.storage.k8s.io "fast" not found`, "has no storage class"},
		{pulling("containerStatuses", "main", "denied"), "", "can't pull x/y: denied\ncheck the name"},
		{pulling("initContainerStatuses", "init", "denied"), "", "kubernetes.init_image"},
		{pulling("containerStatuses", "main", "pull QPS exceeded"), "", "has not started within"},
		{"{phase: Failed, reason: Evicted, message: low on disk}", "", "ended by its node (Evicted): low on disk"},
		{"{initContainerStatuses: [{name: init, state: {terminated: {exitCode: 1, message: oops}}}]}", "", "oops"},
	} {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			s := newAPIServer(t, func(w http.ResponseWriter, r *http.Request) {
				event := corev1.Event{Reason: "R", Message: "Insufficient memory"}
				switch event.InvolvedObject.Kind = "Pod"; {
				case isWatch(r):
					<-r.Context().Done()
				case strings.HasSuffix(r.URL.Path, "/c"):
					reply(w, corev1.PersistentVolumeClaim{Status: corev1.PersistentVolumeClaimStatus{Phase: "Pending"}})
				case strings.HasSuffix(r.URL.RawQuery, "pod"):
					replyList(w, event, event)
				case strings.HasSuffix(r.URL.Path, "/events"):
					event.InvolvedObject.Kind, event.Message = "Claim", c.claimEvent
					replyList(w, event)
				default:
					reply(w, podWith(t, c.status))
				}
			})
			s.api.at.Cluster.StartTimeout = 10 * time.Millisecond
			wantFault(t, s.Start(t.Context(), "a"), backend.CodeCluster, c.want)
		})
	}
}

func TestAPodsStatus(t *testing.T) {
	ended := func(name, code string) string {
		return strings.Replace(runningStatus, name+", state: {running: {}}", name+", state: {terminated: "+code+"}", 1)
	}
	const noRelay = "has lost its relay's container"
	const evicted = `{conditions: [{type: DisruptionTarget, status: "True", reason: R, message: m}]}`
	for status, want := range map[string]backend.Status{
		waitingStatus: {},
		runningStatus: {Running: true},
		ended("main", "{exitCode: 137, reason: OOMKilled}"): {Ended: true, ExitCode: 137, OutOfMemory: true},
		ended("main", "{exitCode: 0}"):                      {Ended: true},
		ended("relay", "{exitCode: 1}"):                     {Ended: true, ExitCode: 137, Lost: noRelay},
		evicted:                                             {Ended: true, ExitCode: 137, Lost: "was evicted (R): m"},
	} {
		if want.Exists = true; statusOf(podWith(t, status), time.Now()) != want {
			t.Errorf("%s\ngives %+v\nwant %+v", status, statusOf(podWith(t, status), time.Now()), want)
		}
	}
	checked, start := podWith(t, runningStatus), time.Time{}
	checked.Annotations = map[string]string{annotationHealthyAfter: "1m"}
	early, late := statusOf(checked, start), statusOf(checked, start.Add(time.Hour))
	checked.Status.ContainerStatuses[0].Ready = true
	if !early.Checked || early.Healthy || early.Unhealthy || !late.Unhealthy || !statusOf(checked, start).Healthy {
		t.Errorf("a service that isn't ready is first %+v, and then %+v", early, late)
	}
}

func TestThePolicyOfARunningPodStays(t *testing.T) {
	for status, calls := range map[string]string{runningStatus: "", waitingStatus: ", DELETE networkpolicies/n"} {
		s := newAPIServer(t, func(w http.ResponseWriter, _ *http.Request) { replyList(w, podWith(t, status)) })
		err := s.Remove(t.Context(), backend.Resource{Kind: backend.KindNetwork, ID: "n"})
		if (err == nil) != (calls != "") {
			t.Errorf("with the pod %s: %v", status, err)
		}
		s.wantCalls("GET pods" + calls)
	}
}
