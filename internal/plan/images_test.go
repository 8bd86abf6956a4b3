package plan

import (
	"fmt"
	"io"
	"slices"
	"testing"

	"foundry/internal/backend"
	"foundry/internal/backend/backendtest"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/image"
	"foundry/internal/image/registries"
	"foundry/network"
	"foundry/network/gateway"
	"foundry/templates"
	"foundry/worktree/worktreetest"
)

const devcontainerFile = ".devcontainer/devcontainer.json"

func TestAnImagesVolumeHidesNoWork(t *testing.T) {
	f := newFixture(t, contents{"src/main.go": ""})
	for i, target := range []string{"/workspace/src", "/home/dev/notes", "/foundry/git"} {
		name := fmt.Sprint("hiding", i)
		f.addImage(name, target)
		f.wantRefusal(Request{Image: name}, image.CodeUnavailable, "has a VOLUME at "+target)
	}

	f.configure("volumes: [build]")
	f.addImage("fine", "/var/data", "/workspace/build/out", "/workspace/modules", "/home/dev/.local/bin/store")
	p := f.plan(Request{Image: "fine"})
	var targets []string
	for _, volume := range p.Box.Settings.Project.Volumes {
		targets = append(targets, volume.Target)
	}
	f.equal("the volumes", targets, []string{"/workspace/build", "/workspace/modules", "/home/dev/.local/bin/store"})
	f.wantError(p.CheckUnignored("/workspace/modules"), image.CodeUnavailable, "would hide work")
	worktreetest.NoError(t, p.CheckUnignored("/workspace/build"))
	f.wantSaid("git doesn't ignore the volume build")
}

func TestAnImageThatTheRepositoryNamesOpensNoRegistry(t *testing.T) {
	f := newFixture(t, contents{devcontainerFile: `{"image": "theirs"}`})
	f.addImage("theirs")
	allowed := func(request Request) string {
		isPublic := func(rule network.Rule) bool {
			return slices.Contains(registries.ForSandbox(nil, nil).Allow, rule.String())
		}
		return fmt.Sprint(slices.DeleteFunc(f.plan(request).Box.Settings.Gateway.Registries, isPublic))
	}
	both := "[" + hostRegistry + " " + imageRegistry + "]"
	f.equal("the registries without trust", allowed(Request{}), "["+hostRegistry+"]")
	f.equal("the registries with --trust", allowed(Request{Trust: true}), both)
	f.equal("the registries with --image", allowed(Request{Image: "theirs"}), both)
	f.equal("the registries with no network", allowed(Request{Trust: true, Network: network.None}), "[]")
}

func TestADevcontainerSeesTheImagesVariablesAndFoundrys(t *testing.T) {
	f := newFixture(t, contents{config.ProjectFile: "setup: [make]", devcontainerFile: `{
		"remoteEnv": {"SEEN": "${containerEnv:HOME} ${containerEnv:TOOL}", "PATH": "/own:${containerEnv:PATH}"},
		"postStartCommand": ["serve"]
	}`})
	declared := backend.ImageConfig{Env: map[string]string{"TOOL": "1.2", "HOME": "/root", "PATH": "/image/bin"}}
	f.fake.Images["usual"] = backendtest.Image{ID: "sha256:usual", Config: declared}
	p := f.plan(Request{})
	env := MainContainer(p.Box, p.Runtime).Env
	f.equal("SEEN", env["SEEN"], "/home/dev 1.2")
	f.equal("PATH", env["PATH"], "/own:"+templates.PathPrefix+":/foundry/etc/bin:/image/bin")
	stages := p.SetupCommands()
	f.equal("the commands", []string{stages[0][0].Label, stages[1][0].Args[0]}, []string{"setup", "serve"})
}

func TestServicesGetTheirImagesAndWhatThoseDeclare(t *testing.T) {
	f := newFixture(t, contents{config.ProjectFile: `services: {db: {image: db, ports: ["5433:5432"]}}`})
	f.wantRefusal(Request{}, image.CodeUnavailable, "service db: the registry has no image db")
	f.fake.Registry["db"] = backendtest.Image{ID: "sha256:db", Config: backend.ImageConfig{Volumes: []string{"/data"}}}
	s := f.plan(Request{}).Box.Settings
	db := s.Project.Services[0]
	f.equal("the service", []string{db.ImageID, db.Volumes[0].Target}, []string{"sha256:db", "/data"})
	f.equal("the links", s.Gateway.Links, []gateway.Link{{Port: 5433, To: "db:5432"}})
	f.equal("the forwards", s.Project.Forwards, []uint16{5433})
	s = f.plan(Request{Network: network.None}).Box.Settings
	f.equal("the forwards with no network", len(s.Project.Forwards), 0)
}

func TestABrokenImageIsToldFromABrokenEngine(t *testing.T) {
	f := newFixture(t, contents{devcontainerFile: `{"image": "broken"}`})
	f.fake.Images["broken"] = backendtest.Image{ID: "sha256:broken"}
	var helper backend.Container
	f.fake.Serve = func(_ backend.ID, to backend.Target, _ io.ReadWriteCloser) { helper = *to.Helper }
	_, err := f.try(Request{})
	f.wantError(err, image.CodeUnavailable, "the devcontainer's image: the image broken can't run sh and git")
	f.wantIn(fault.HintOf(err), "--no-devcontainer", true)
	onlyTheGuest := []backend.Mount{{Source: "/host/guest", Target: "/foundry/relay", ReadOnly: true, File: true}}
	f.equal("the mounts of the container that looked", helper.Mounts, onlyTheGuest)
	left, err := f.fake.List(t.Context(), f.host.Owner(), backend.KindContainer)
	f.equal("the containers left", []any{len(left), err}, []any{0, nil})

	f.fake.Hook = func(method string, _ bool) error {
		return fault.OnlyIf(method == "Connect", fault.New(fault.Engine, "no answer"))
	}
	f.wantRefusal(Request{}, fault.Engine, "no answer")
}
