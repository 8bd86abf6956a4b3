package project

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/internal/project/services"
	"foundry/network/gateway"
)

func TestTheUsersServiceHasTheFirstPickOfPorts(t *testing.T) {
	f := newFixture(t, files{config.ProjectFile: `services: {a: {image: a, ports: ["5432:1", "6379:2"]}}`})
	f.configure(`services: {mine: {image: mine, ports: ["5432:3"]}}`)
	p := f.read()
	f.equal("the links", p.Links(), []gateway.Link{{Port: 5432, To: "mine:3"}, {Port: 6379, To: "a:2"}})
	f.wantSaid("another service has port 5432, so a is reached only by its name")
}

func TestPortsHaveALimit(t *testing.T) {
	f := newFixture(t, nil)
	publish := func(a, b string) {
		f.configure(fmt.Sprintf(`services: {a: {image: a, ports: [%q]}, b: {image: b, ports: [%q]}}`, a, b))
	}
	publish("1-32:1-32", "33-64:33-64")
	f.equal("the forwards at the limit", len(f.read().Setup.Forwards), maxPorts)
	publish("1-32:1-32", "33-65:33-65")
	f.wantRefusal(fault.Config, "the project publishes 65 ports")
	publish("1-70:1-70", "80:80")
	f.wantRefusal(fault.Config, "config.yaml: the project publishes 70 ports")
}

func TestAServiceGetsWhatItsImageDeclares(t *testing.T) {
	f := newFixture(t, files{config.ProjectFile: `services:
  near: {image: a, network_mode: "service:dev", tmpfs: [/scratch]}
  far: {image: b}`})
	p := f.read()
	for i := range p.Setup.Services {
		declared := backend.ImageConfig{Volumes: []string{"/data", "/scratch"}, Ports: []uint16{uint16(1000 + i)}}
		p.ApplyImage(&p.Setup.Services[i], declared)
	}
	f.equal("far's volumes", volumeTargets(p.Setup.Services[0].Volumes), []string{"/data", "/scratch"})
	f.equal("near's volumes", volumeTargets(p.Setup.Services[1].Volumes), []string{"/data"})
	f.equal("the links", p.Links(), []gateway.Link{{Port: 1001, To: "near:1001"}})
	f.equal("the forwards", p.Setup.Forwards, []uint16(nil))
}

func TestAnExtraComposeFileReadsOnlyWhatTheCheckAllows(t *testing.T) {
	f := newFixture(t, nil)
	f.write(files{
		"../extra/compose.yaml": "services: {db: {image: db, env_file: keys}, debug: {image: a, profiles: [debug]}}",
		"../extra/keys":         "A=1",
	})
	f.in.ComposeExtra = []string{filepath.Join(f.user, "extra/compose.yaml")}
	f.equal("the services", serviceNames(f.read()), "db")
	f.in.ComposeProfiles = []string{"debug"}
	f.equal("the services with a profile", serviceNames(f.read()), "db debug")

	f.in.CheckPath = func(path string) error {
		return fault.OnlyIf(filepath.Base(path) == "keys", errors.New("it holds credentials"))
	}
	f.wantRefusal(fault.Config, "it holds credentials")
	f.in.ComposeExtra = []string{filepath.Join(f.user, "extra/absent.yaml")}
	f.wantRefusal(fault.NotFound, "there is no compose file")
}

func TestAVolumeMayHideNothing(t *testing.T) {
	f := newFixture(t, files{"src/main.go": ""})
	f.in.Mounts = []hostpath.Mount{{Source: "/host/data", Target: "/workspace/data"}}
	f.in.Copies = []hostpath.CopySpec{{Source: "/host/seed", Target: "/workspace/cache/seed"}}
	f.configure("volumes: [node_modules, /workspace/node_modules]")
	f.equal("the volumes", volumeTargets(f.read().Setup.Volumes), []string{"/workspace/node_modules"})
	for folder, words := range map[string]string{
		"src": "would hide files that git tracks", "data/tmp": "is in the way of a mount", "cache": "or a copy",
	} {
		f.configure("volumes: [" + folder + "]")
		f.wantRefusal(fault.Config, words)
	}

	f.configure("{}")
	f.commit(files{devcontainerFile: `{"mounts": ["type=volume,source=a,target=/workspaces/app/src"]}`})
	f.equal("the devcontainer's volumes", len(f.read().Setup.Volumes), 0)
	f.wantSaid("a volume is left out: a volume at /workspace/src would hide")
}

func TestVolumesHaveALimit(t *testing.T) {
	f := newFixture(t, nil)
	var lines strings.Builder
	for i := range services.MaxMounts {
		fmt.Fprintf(&lines, "- cache%d\n", i)
	}
	f.configure("volumes:\n" + lines.String())
	f.equal("the volumes at the limit", len(f.read().Setup.Volumes), services.MaxMounts)
	f.configure("volumes:\n" + lines.String() + "- more\n")
	f.wantRefusal(fault.Config, "config.yaml:258: it asks for 257 volumes")
}
