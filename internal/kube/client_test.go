package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/fault"
)

func TestFindChoosesAsKubectlDoes(t *testing.T) {
	s := newAPIServer(t, nil)
	at, err := Find(s.getenv, config.Kubernetes{Namespace: "other"})
	if s.api.at.Host != "kubernetes://work/team" || at.Host != "kubernetes://work/other" || !at.Remote() || err != nil {
		t.Fatalf("found %+v, and then %+v with the error %v", s.api.at, at, err)
	}
	_, err = Find(s.getenv, config.Kubernetes{Context: "play"})
	wantFault(t, err, fault.Engine, `no Kubernetes context "play"`)
	_, err = Find(func(name string) string { return map[string]string{"HOME": t.TempDir()}[name] }, config.Kubernetes{})
	wantFault(t, err, fault.Engine, "no current Kubernetes context", ".kube/config")
	s.wantCalls("")
}

func TestEachRefusalIsExplained(t *testing.T) {
	t.Parallel()
	for message, want := range map[string]string{
		`User "me" cannot create resource "persistentvolumeclaims"`: "may not create persistentvolumeclaims in the",
		"exceeded quota: q, requested: requests.storage=20Gi":       "quota of the namespace team has no room",
		`violates PodSecurity "restricted:latest"`:                  "level baseline",
		`pod rejected: RuntimeClass "x" not found`:                  "kubectl get runtimeclass",
		"admission webhook denied the request":                      "refuses to create persistentvolumeclaims",
	} {
		s := newAPIServer(t, func(w http.ResponseWriter, r *http.Request) {
			refuse(w, map[string]int{"GET": http.StatusNotFound, "POST": http.StatusForbidden}[r.Method], message)
		})
		wantFault(t, s.Apply(t.Context(), backend.Spec{Volumes: []string{"a_b"}}), backend.CodeCluster, message, want)
		s.wantCalls("GET persistentvolumeclaims/a, POST persistentvolumeclaims")
	}
}

func TestWhatMayPassIsTriedAgain(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	s := newAPIServer(t, func(w http.ResponseWriter, _ *http.Request) {
		switch calls.Add(1) {
		case 1:
			http.Error(w, "Too many requests", http.StatusTooManyRequests)
		case 2:
			panic(http.ErrAbortHandler)
		case 3:
			refuse(w, http.StatusServiceUnavailable, "etcd has no leader")
		default:
			reply(w, corev1.Pod{})
		}
	})
	if status, err := s.Inspect(t.Context(), "a"); err != nil || !status.Exists || calls.Load() != 4 {
		t.Fatalf("after %d calls: %+v, %v", calls.Load(), status, err)
	}
}

func TestNoAnswerIsNeverTakenForAMissingPod(t *testing.T) {
	t.Parallel()
	s := newAPIServer(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "no route", http.StatusNotFound)
	})
	_, err := s.Inspect(t.Context(), "a")
	wantFault(t, err, backend.CodeCluster, "get pods")
	s.server.Close()
	wantFault(t, s.Stop(t.Context(), "a", 0), fault.Engine, "does not answer at kubernetes://work/team")
}

func TestCtrlCEndsARemovalOnAFrozenCluster(t *testing.T) {
	t.Parallel()
	signal, interrupt := context.WithCancel(t.Context())
	s := newAPIServer(t, func(_ http.ResponseWriter, r *http.Request) { interrupt(); <-r.Context().Done() })
	err := s.Remove(backend.GiveUpAfter(signal, signal, 0), backend.Resource{Kind: backend.KindContainer, ID: "a"})
	wantFault(t, err, fault.Engine, "does not answer")
}

func TestAnExpiredTokenIsReplaced(t *testing.T) {
	t.Parallel()
	s := newAPIServer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer second" {
			refuse(w, http.StatusUnauthorized, "Unauthorized")
			return
		}
		reply(w, corev1.Pod{})
	})
	inspect := func() error { _, err := s.Inspect(t.Context(), "a"); return err }
	wantFault(t, inspect(), fault.Engine, "has expired", "kubectl --context work")
	s.writeKubeconfig("second")
	must(t, inspect())

	// A plug-in that gives a stale token first, and fails once its folder is gone.
	dir := t.TempDir()
	const plugin = `cd "$0" || exit; token=second; mkdir asked 2>/dev/null && token=first
printf '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"%s"}}' $token`
	for folder, fails := range map[string]bool{dir: false, filepath.Join(dir, "gone"): true} {
		kubeconfig, err := clientcmd.LoadFromFile(s.kubeconfig)
		must(t, err)
		kubeconfig.AuthInfos["me"] = &clientapi.AuthInfo{Exec: &clientapi.ExecConfig{
			APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientapi.IfAvailableExecInteractiveMode,
			Command: "/bin/sh", Args: []string{"-c", "exec 2>/dev/null; " + plugin, folder},
		}}
		must(t, errors.Join(clientcmd.WriteToFile(*kubeconfig, s.kubeconfig), s.api.logIn()))
		if fails {
			wantFault(t, inspect(), fault.Engine, "your login to")
		} else {
			must(t, inspect())
		}
	}
}

func TestListMakesOneCallAndTakesOnlyTheOwners(t *testing.T) {
	var selector atomic.Value
	s := newAPIServer(t, func(w http.ResponseWriter, r *http.Request) {
		selector.Store(r.URL.Query().Get("labelSelector"))
		var all []corev1.Pod
		for i := range 300 {
			owner := backend.Owner{Home: []string{"mine", "former", "theirs"}[i%3], ID: fmt.Sprint(i), Name: "items"}
			all = append(all, corev1.Pod{ObjectMeta: metaOf(fmt.Sprint("Pod_", i), owner, backend.Cluster{})})
		}
		replyList(w, all...)
	})
	found, err := s.List(t.Context(), backend.Owner{Home: "mine", FormerHome: "former"}, backend.KindContainer)
	must(t, err)
	theirs := func(r backend.Resource) bool { return r.Owner.Home == "theirs" }
	if len(found) != 200 || found[1].Name != "Pod_1" || slices.ContainsFunc(found, theirs) ||
		selector.Load() != "foundry.home in (mine,former)" {
		t.Fatalf("with the selector %q, found %d: %+v", selector.Load(), len(found), found[:2])
	}
	// A home with no id yet has nothing.
	if found, err = s.List(t.Context(), backend.Owner{}, backend.KindContainer); len(found) > 0 || err != nil {
		t.Fatalf("nobody has %+v, with the error %v", found, err)
	}
	s.wantCalls("GET pods")
}

func TestAnObjectOfAnotherOwnerIsLeftAlone(t *testing.T) {
	s := newAPIServer(t, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, claimOf("a", backend.Owner{Home: "theirs", ID: "2"}, backend.Cluster{}))
	})
	spec := backend.Spec{Owner: backend.Owner{Home: "mine", ID: "1"}, Volumes: []string{"a_b"}}
	wantFault(t, s.Apply(t.Context(), spec), backend.CodeRefused, "is taken")
	s.wantCalls("GET persistentvolumeclaims/a")
}

func TestTheManualsRoleHasJustTheNeededRights(t *testing.T) {
	page, err := os.ReadFile("../../docs/kubernetes.md")
	must(t, err)
	_, text, _ := strings.Cut(string(page), "kind: Role\n")
	text, _, _ = strings.Cut(text, "```")
	var role rbacv1.Role
	must(t, yaml.UnmarshalStrict([]byte(text), &role))
	var given, needed []string
	for _, rule := range role.Rules {
		for _, resource := range rule.Resources {
			for _, verb := range rule.Verbs {
				given = append(given, fmt.Sprint(verb, rule.APIGroups, resource))
			}
		}
	}
	for _, r := range neededRights() {
		needed = append(needed, fmt.Sprint(r.verb, []string{r.kind.group()}, r.kind.resource))
	}
	if !slices.Equal(slices.Sorted(slices.Values(given)), slices.Sorted(slices.Values(needed))) {
		t.Fatalf("the Role gives\n%s\nand foundry needs\n%s", given, needed)
	}
}

func TestMissingRightsAreNamed(t *testing.T) {
	s := newAPIServer(t, func(w http.ResponseWriter, r *http.Request) {
		var review authorizationv1.SelfSubjectAccessReview
		if err := decodeTo(&review)(r.Body); err != nil {
			t.Error(err)
		}
		asked := review.Spec.ResourceAttributes
		review.Status.Allowed = asked.Namespace == "team" && asked.Subresource != "log" && asked.Verb != "watch"
		reply(w, review)
	})
	if missing, err := s.MissingRights(t.Context()); strings.Join(missing, ", ") != "watch pods, get pods/log" {
		t.Fatalf("missing are %q, with the error %v", missing, err)
	}
}
