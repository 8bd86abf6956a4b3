package project

import (
	"testing"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/worktree/worktreetest"
)

func TestAPlainRepositoryGetsNothing(t *testing.T) {
	f := newFixture(t, nil)
	p := f.read()
	f.equal("the set-up", p.Setup, Setup{})
	f.equal("what was said", f.said, "")
	chosen := config.Variables{"A": "1"}
	env, err := p.Env(chosen, nil) // It would panic if it asked for the image's variables.
	worktreetest.NoError(t, err)
	f.equal("the variables", env, chosen)
}

func TestADevcontainersImageBeatsOnlyTheUsersUsualOne(t *testing.T) {
	f := newFixture(t, files{devcontainerFile: `{"image": "theirs", "privileged": true}`})
	f.configure("image: usual")
	p := f.read()
	f.equal("the image", p.Image, "theirs")
	f.equal("whether the repository named it", p.RepositoryNamedImage(), true)
	f.wantSaid("refused, to keep the sandbox closed: privileged")

	f.in.NoDevcontainer = true
	f.equal("the image with --no-devcontainer", f.read().Image, "usual")

	f.in.NoDevcontainer, f.in.Image = false, "flag"
	p = f.read()
	f.equal("the image with --image", p.Image, "flag")
	f.equal("whether the repository named that", p.RepositoryNamedImage(), false)

	f.in.Image = ""
	f.write(files{config.ProjectFile: "image: project"})
	f.equal("the image with one in the project's config", f.read().Image, "project")
	f.wantSaid("the image project takes the place of the one in " + devcontainerFile)
}

func TestABrokenDevcontainerCanBeLeftOut(t *testing.T) {
	f := newFixture(t, files{
		devcontainerFile:             `{"dockerComposeFile": "compose.yaml", "service": "absent"}`,
		".devcontainer/compose.yaml": "services: {app: {image: app}}",
	})
	f.wantRefusal(fault.Config, `names the service "absent"`)
	f.in.NoDevcontainer = true
	f.equal("the services", serviceNames(f.read()), "")
}

func TestAComposeServiceDescribesTheDevContainer(t *testing.T) {
	f := newFixture(t, files{
		devcontainerFile: `{
			"dockerComposeFile": "compose.yaml", "service": "app", "workspaceFolder": "/src/web",
			"forwardPorts": ["db:5432", "absent:1"], "postCreateCommand": "make"
		}`,
		".devcontainer/compose.yaml": `services:
  app: {image: app, ports: ["8080:80"], volumes: ["..:/src", "modules:/src/web/node_modules"]}
  db: {image: db}
volumes: {modules: {}}`,
		"web/index.js": "",
	})
	p := f.read()
	f.equal("the image", p.Image, "app")
	f.equal("the services", serviceNames(p), "db")
	f.equal("the aliases", p.Setup.Aliases, []string{"app"})
	f.equal("the volumes", volumeTargets(p.Setup.Volumes), []string{"/workspace/web/node_modules"})
	f.equal("the forwards", p.Setup.Forwards, []uint16{80, 5432})
	f.equal("the working folder", p.Workdir, "web")
	f.equal("the command's folder", p.Create[0][0].Dir, "/workspace/web")
	f.wantSaid("the repository is at /workspace, in place of /src")
	f.wantSaid("port 1 is not forwarded, since no service absent runs")

	f.in.WorkdirFromFlag = true
	f.equal("the working folder with --wd .", f.read().Workdir, ".")
}

func TestVariablesExpandInOrderAndTheUsersWin(t *testing.T) {
	f := newFixture(t, files{devcontainerFile: `{
		"containerEnv": {"TOOLS": "${containerEnv:HOME}/tools", "HOME": "/root", "GONE": "1", "MODE": "theirs"},
		"remoteEnv": {"BIN": "${containerEnv:TOOLS}/bin-${containerEnv:MODE}", "GONE": null},
		"postStartCommand": ["run", "${containerEnv:TOOLS}"]
	}`})
	p := f.read()
	env, err := p.Env(config.Variables{"MODE": "mine"}, func() (config.Variables, error) {
		return config.Variables{"HOME": "/home/dev"}, nil
	})
	worktreetest.NoError(t, err)
	want := config.Variables{"TOOLS": "/home/dev/tools", "BIN": "/home/dev/tools/bin-mine", "MODE": "mine"}
	f.equal("the variables", env, want)
	f.equal("the command", p.Setup.Start[0][0].Args, []string{"run", "/home/dev/tools"})
}

func TestSetUpRunsTheDevcontainersCommandsThenPipThenTheConfigs(t *testing.T) {
	f := newFixture(t, files{
		devcontainerFile: `{"postCreateCommand": "make"}`, config.ProjectFile: "setup: [./configure]",
		"requirements.txt": "", "api/requirements.txt": "",
	})
	lastWords := func() (words []string) {
		for _, stage := range f.read().Create {
			words = append(words, stage[0].Args[len(stage[0].Args)-1])
		}
		return words
	}
	f.in.PipRequirements = "auto"
	f.equal("the commands", lastWords(), []string{"make", "/workspace/requirements.txt", "./configure"})
	f.in.Workdir = "api"
	f.equal("the file in a working folder", lastWords()[1], "/workspace/api/requirements.txt")

	f.in.PipRequirements = "absent.txt"
	f.wantRefusal(fault.NotFound, `has no file "absent.txt"`)
	f.in.MoreFiles = true
	f.equal("a file that a copy may bring", lastWords()[1], "/workspace/absent.txt")
}
