package project

import (
	"strings"
	"testing"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/project/devcontainer"
	"foundry/worktree/worktreetest"
)

func TestTrustInFeaturesCoversAllThatTheRepositoryGivesThem(t *testing.T) {
	const file = `{"image": "base", "features": {"./a": {"v": 1}}, "postCreateCommand": "make"}`
	f := newFixture(t, files{
		devcontainerFile: file,
		".devcontainer/a/devcontainer-feature.json": `{"dependsOn": {"./b": {}, "kit.test/kit/c:1": {}}}`,
		".devcontainer/b/devcontainer-feature.json": "{}",
		".devcontainer/a/install.sh":                "", ".devcontainer/b/install.sh": "",
	})
	p := f.read()
	f.equal("without trust", []any{p.Setup.Features == nil, p.Image, len(p.Create)}, []any{true, "base", 1})
	f.wantSaid("until you pass --trust")
	f.equal("the grant", f.trust(), []string{`features: ./a v="1", ./b, kit.test/kit/c:1, on base`})
	f.commit(files{devcontainerFile: strings.Replace(file, "make", "make all", 1)})
	f.equal("trust after another change", f.read().Setup.Features != nil, true)
	for name, content := range map[string]string{
		devcontainerFile:                       strings.Replace(file, "base", "other", 1),
		".devcontainer/b/install.sh":           "more",
		".devcontainer/devcontainer-lock.json": `{"features": {"kit.test/kit/c:1": {"integrity": "sha256:0"}}}`,
	} {
		f.commit(files{name: content})
		f.equal("trust after a change to "+name, f.read().Setup.Features != nil, false)
		f.trust()
	}
	f.equal("the pin", f.read().Setup.Features.Lock["kit.test/kit/c:1"].Integrity, "sha256:0")
	f.in.Image = "mine"
	f.equal("Features on the user's image", f.read().Setup.Features != nil, false)
}

func TestFaultyFeaturesAreOnlyAWarning(t *testing.T) {
	f := newFixture(t, files{devcontainerFile: `{"image": "base", "features": ["node"], "portsAttributes": 5}`})
	for _, f.trustAll = range []bool{false, true} {
		f.said = ""
		f.equal("the image", f.read().Image, "base")
		f.wantSaid("features needs an object")
	}
}

func TestTheImagesLabelLiesBelowTheFile(t *testing.T) {
	f := newFixture(t, files{devcontainerFile: `{
		"image": "base", "containerEnv": {"A": "file"}, "onCreateCommand": "first", "postCreateCommand": "own",
		"appPort": ["127.0.0.1:9000-9001:7000-7001/tcp", "53:53/udp"],
		"portsAttributes": {"7001-7005": {"label": "API", "requireLocalPort": true}, "1": {"onAutoForward": "ignore"}}
	}`})
	apply := func(label string) (*Project, RemoteUser) {
		p := f.read()
		user, err := p.ApplyMetadata(t.Context(), backend.ImageConfig{
			User: "app", Labels: map[string]string{"devcontainer.metadata": label},
		}, config.Variables{"HTTPS_PROXY": "gateway", "PATH": "/bin", "GOPATH": "own"})
		worktreetest.NoError(t, err)
		return p, user
	}
	p, user := apply(`[
		{"id": "x", "privileged": true, "entrypoint": "daemon", "postCreateCommand": "of-x", "remoteUser": "early",
			"mounts": ["type=bind,source=/etc,target=/host", "source=data,target=/data"], "containerEnv": {"B": "x"}},
		{"containerEnv": {"HTTPS_PROXY": "other"}, "remoteEnv": {"PATH": "/x:${containerEnv:PATH}", "GOPATH": "/go"}},
		{"containerEnv": {"A": "label", "B": "label"}, "remoteUser": "late", "onCreateCommand": "first",
			"entrypoint": "serve", "forwardPorts": [80], "runArgs": ["-e", "C=1"], "image": "other"}]`)
	var lines []string
	for _, stage := range append(p.Create, p.Setup.Start...) {
		lines = append(lines, stage[0].Args[2]+map[bool]string{true: "?"}[stage[0].Optional])
	}
	f.equal("the commands", lines, []string{"first", "of-x?", "own", "serve?"})
	env, err := p.Env(nil, func() (config.Variables, error) { return config.Variables{"PATH": "/bin"}, nil })
	worktreetest.NoError(t, err)
	f.equal("the variables", env, config.Variables{"A": "file", "B": "label", "PATH": "/x:/bin"})
	f.equal("the user", user.Name, "late")
	f.equal("the volumes", volumeTargets(p.Setup.Volumes), []string{"/data"})
	f.wantSaid(`the Feature x: refused, to keep the sandbox closed: privileged, the mount of "/etc"`)
	f.wantSaid("ignored: appPort 53:53/udp")
	f.equal("the forwards", p.Setup.Forwards, []uint16{7000, 7001, 80})
	f.equal("the ports without trust", p.Setup.Ports, map[uint16]devcontainer.PortAttributes{7001: {Label: "API"}})

	f.trust()
	p, user = apply(`{"forwardPorts": [`)
	f.wantSaid("the image's label devcontainer.metadata is left out")
	f.equal("the user without a label", user.Name, "app")
	f.equal("the same port with trust", p.Setup.Ports[7001].RequireLocalPort, true)
	opened := p.Setup.HasOpened
	f.equal("the project's own forwards", []bool{opened(7001, 7001), opened(7000, 7000), opened(1, 7000), opened(1, 2)},
		[]bool{true, false, true, false})
}
