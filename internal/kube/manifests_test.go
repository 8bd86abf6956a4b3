package kube

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"foundry/internal/backend"
)

func sampleSpec() backend.Spec {
	volume := func(source, target string) backend.Mount {
		return backend.Mount{Source: source, Target: target, Volume: true, ReadOnly: source == ""}
	}
	return backend.Spec{
		Name: "box-1", Owner: backend.Owner{Home: "home", ID: "1", Name: "Box"},
		Endpoint: backend.Endpoint{Cluster: backend.Cluster{Namespace: "team", InitImage: "busybox", Storage: 1 << 30}},
		Volumes:  []string{"box-1_workspace", "box-1_data"},
		Main: &backend.Container{
			Name: "dev", Image: "hostile", User: "1000:1000", Runtime: "gvisor", Env: map[string]string{"A": "$(HOME)"},
			Mounts: []backend.Mount{volume("box-1_workspace", "/workspace"), volume("", "/foundry")},
		},
		Services: []backend.Service{{Container: backend.Container{
			Name: "My_DB", Image: "hostile", Mounts: []backend.Mount{volume("box-1_data", "/data")},
		}}},
	}
}

func TestASandboxIsARestrictedPodAClaimAndAPolicy(t *testing.T) {
	spec := sampleSpec()
	m, err := manifestsOf(spec, spec.Endpoint.Cluster)
	must(t, err)
	check := func(claim string, holds bool) {
		t.Helper()
		if !holds {
			t.Errorf("it is not so that %s", claim)
		}
	}
	check("one claim has both volumes", len(m.claims) == 1 && len(volumesOf(m.claims[0].Annotations)) == 2)
	check("the service has a pod", len(m.pods) == 2 && strings.HasPrefix(m.pods[1].Name, "box-1-my-db-"))
	for _, pod := range m.pods {
		check("it has no token or links", !*pod.Spec.AutomountServiceAccountToken && !*pod.Spec.EnableServiceLinks)
		check("the policy covers it", pod.Labels[labelNetwork] == m.policy.Spec.PodSelector.MatchLabels[labelNetwork])
		check("it has no cluster DNS", pod.Spec.DNSPolicy == corev1.DNSNone)
		for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			check("only main has its image", (c.Image == "hostile") == (c.Name == mainContainer))
			check("it has requests and limits", len(c.Resources.Limits) == 2 && len(c.Resources.Requests) == 2)
			security, mayBeRoot := c.SecurityContext, pod == m.pods[1] && c.Name == mainContainer
			check("it gains nothing", !*security.AllowPrivilegeEscalation && security.Capabilities.Drop[0] == "ALL")
			check("it is not root", mayBeRoot || *security.RunAsNonRoot && len(security.Capabilities.Add) == 0)
		}
	}
	sandbox := m.pods[0].Spec
	main, relay := sandbox.Containers[0], sandbox.Containers[1]
	check("it has the runtime", *sandbox.RuntimeClassName == "gvisor")
	check("a variable stays text", main.Env[0].Value == "$$(HOME)")
	check("the relay has another user", *relay.SecurityContext.RunAsUser != *main.SecurityContext.RunAsUser)
	program, writable := pathInInit(m.pods[0], "/foundry/relay")
	check("uploads find their place", program == filesDir+"/1/relay" && !writable)

	text, err := Render(spec)
	must(t, err)
	check("all are rendered", strings.Count(string(text), "---\napiVersion: ") == 4)
}

func TestWhatAPodCannotHaveIsRefused(t *testing.T) {
	for want, change := range map[string]func(*backend.Spec){
		"can't run as root":  func(s *backend.Spec) { s.Main.User = "0:0" },
		"must be a number":   func(s *backend.Spec) { s.Services[0].User = "postgres" },
		"neither privileges": func(s *backend.Spec) { s.Main.MayChown = true },
		"on this machine":    func(s *backend.Spec) { s.Main.Mounts[0].Volume = false },
		"of two sandboxes":   func(s *backend.Spec) { s.Main.Mounts[1].Source = "box-2_home" },
		"can't share":        func(s *backend.Spec) { s.SharedVolumes = []string{"tools"} },
	} {
		spec := sampleSpec()
		change(&spec)
		_, err := Render(spec)
		wantFault(t, err, backend.CodeRefused, want)
	}
}

func TestAnyNameGetsAValidOneOfItsOwn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`[a-zA-Z0-9_. é-]{0,90}`).Draw(t, "name")
		valid := objectName(name)
		if len(validation.IsDNS1123Label(valid)) > 0 || objectName(valid) != valid || objectName(name+"_") == valid {
			t.Fatalf("%q becomes %q", name, valid)
		}
	})
}
