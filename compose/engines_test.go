package compose

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/system"

	"foundry/internal/backend"
	"foundry/internal/fault"
)

func TestPodmanIsFoundWhereDockerIsAbsent(t *testing.T) {
	env := map[string]string{"XDG_RUNTIME_DIR": "/user", "TMPDIR": "/temp/", "CONTAINER_HOST": "unix:///chosen.sock"}
	sockets := []string{
		"/var/run/docker.sock", "/user/docker.sock", "/chosen.sock", "/user/podman/podman.sock",
		"/temp/podman/podman-machine-default-api.sock", "/run/podman/podman.sock",
	}
	for i, want := range append(sockets, sockets[0]) {
		exists := func(path string) bool { return slices.Contains(sockets[i:], path) }
		if got := localEngine(func(name string) string { return env[name] }, exists); got != "unix://"+want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestWhatAnEngineDropsIsNamed(t *testing.T) {
	type found = container.InspectResponse
	for want, change := range map[string]func(*found){
		"<nil>":                  func(*found) {},
		"resources.memory":       func(f *found) { f.HostConfig.Memory = 0 },
		"resources.cpus":         func(f *found) { f.HostConfig.NanoCPUs = 0 },
		"resources.pids":         func(f *found) { f.HostConfig.PidsLimit = nil },
		"the runtime runsc":      func(f *found) { f.HostConfig.Runtime = "runc" },
		"the read-only root":     func(f *found) { f.HostConfig.ReadonlyRootfs = false },
		"no-new-privileges":      func(f *found) { f.HostConfig.SecurityOpt = nil },
		"the capabilities":       func(f *found) { f.HostConfig.CapAdd = []string{"CAP_CHOWN", "CAP_SYS_ADMIN"} },
		"changed the capabiliti": func(f *found) { f.HostConfig.Privileged = true },
		"the user":               func(f *found) { f.Config.User = "" },
		"the network":            func(f *found) { f.NetworkSettings.Networks["bridge"] = nil },
		"a read-only mount":      func(f *found) { f.Mounts = []container.MountPoint{{Destination: "/b", RW: true}} },
		"accept swap`":           func(f *found) { f.HostConfig.MemorySwap = -1 },
		"accept seccomp`": func(f *found) {
			f.HostConfig.SecurityOpt = []string{"no-new-privileges", "seccomp=unconfined"}
		},
	} {
		request, err := convert(hardened(backend.Container{
			User: "1:1", Runtime: "runsc", MayChown: true, Limits: backend.Limits{Memory: 1 << 30, CPUs: 1, PIDs: 64},
			Mounts: []backend.Mount{{Source: "/a", Target: "/b", ReadOnly: true}},
		}, backend.Owner{}))
		if err != nil {
			t.Fatal(err)
		}
		request.host.NetworkMode = "own"
		made := found{
			ContainerJSONBase: &container.ContainerJSONBase{HostConfig: new(request.host)}, Config: new(request.config),
			NetworkSettings: &container.NetworkSettings{Networks: map[string]*network.EndpointSettings{"own": nil}},
		}
		change(&made)
		if err := request.compare(made, nil); !strings.Contains(fmt.Sprint(err, fault.HintOf(err)), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		err = request.compare(made, []backend.Weakness{backend.NoSeccomp, backend.NoSwapLimit, backend.Warnings})
		if acceptable := want == "<nil>" || strings.HasPrefix(want, "accept "); (err == nil) != acceptable {
			t.Errorf("with every weakness accepted, %q gave %v", want, err)
		}
	}
}

func TestARootlessEngineHasTheLimitsOfItsCgroups(t *testing.T) {
	defaults := backend.Container{Limits: backend.Limits{Memory: 1 << 30, PIDs: 64}}
	for want, c := range map[string]struct{ version, controllers string }{
		"<nil>":                    {"2", `"memory", "pids"`},
		"Delegate=":                {"2", ""},
		"unified_cgroup_hierarchy": {"1", ""},
	} {
		var podman podmanInfo
		text := fmt.Sprintf(`{"host": {"cgroupVersion": "v%s", "cgroupControllers": [%s],
			"security": {"rootless": true, "seccompEnabled": true}}}`, c.version, c.controllers)
		if err := json.Unmarshal([]byte(text), &podman); err != nil {
			t.Fatal(err)
		}
		can := c.controllers != ""
		docker := system.Info{
			SecurityOptions: []string{"name=seccomp,profile=builtin", "name=rootless"}, CgroupVersion: c.version,
			MemoryLimit: can, SwapLimit: can, PidsLimit: can,
		}
		for _, facts := range []backend.Facts{podmanFacts(podman), dockerFacts(docker)} {
			if err := facts.Check(defaults); !strings.Contains(fmt.Sprint(err, fault.HintOf(err)), want) {
				t.Errorf("%s with %+v gave %v, want %q", facts.Name, c, err, want)
			}
		}
	}
}
