package plan

import (
	"errors"
	"path/filepath"
	"testing"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/network"
	"foundry/worktree/worktreetest"
)

func TestABadRequestIsRefusedBeforeAnythingIsFetched(t *testing.T) {
	f := newFixture(t, nil)
	for words, request := range map[string]Request{
		"not a valid sandbox name":         {Name: "-x"},
		"a..b":                             {Branch: "a..b"},
		"not a branch, tag or commit":      {From: "--all"},
		"70000":                            {Ports: []string{"70000"}},
		"is too small":                     {Memory: new(config.Size(4))},
		"not a number of CPUs":             {CPUs: new(-1.0)},
		"does not begin with a valid name": {Env: []string{"=2"}},
		"the host has no such variable":    {Env: []string{"ABSENT"}},
		"is not a label":                   {Labels: []string{"a b=c"}},
		"outside the workspace":            {Workdir: "../etc"},
		"--allow has no effect":            {Network: network.None, Allow: []string{"site.test"}},
		"no host":                          {Allow: []string{"no host"}},
		"--dirty needs a checkout":         {Repo: "https://127.0.0.1:1/app.git", Dirty: true},
	} {
		f.wantRefusal(request, fault.Usage, words)
	}
	f.wantRefusal(Request{WithSSH: true}, fault.Credential, "SSH_AUTH_SOCK is not set")
	f.wantRefusal(Request{Repo: f.host.Home.Cache()}, fault.Refused, "lies in the foundry home")
	f.equal("whether there is a mirror", safefs.Exists(f.host.Home.Path("repos")), false)

	f.store(Request{Name: "box"})
	f.equal("whether there is a mirror after a good request", safefs.Exists(f.host.Home.Path("repos")), true)
	f.wantRefusal(Request{Name: "box"}, fault.Exists, "box")
}

func TestFlagsLieOverTheRepositorysConfigAndThatOverTheUsers(t *testing.T) {
	f := newFixture(t, contents{config.ProjectFile: "{env: {B: repo, C: repo}, workdir: api}", "api/main.go": ""})
	f.configure("env: {A: user, B: user}\nresources: {memory: 1g, cpus: 1}\nbudget: {max_tokens: 5}")
	p := f.plan(Request{
		Name: "box", Env: []string{"C=flag", "GIT_CONFIG_NOSYSTEM"}, Labels: []string{"team=a", "bare"},
		CPUs: new(2.0), MaxTokens: new(int64(0)), Network: network.None,
	})
	s := p.Box.Settings
	env := map[string]string{"A": "user", "B": "repo", "C": "flag", "GIT_CONFIG_NOSYSTEM": "1"}
	f.equal("the variables", s.Env, env)
	f.equal("the labels", s.Labels, map[string]string{"team": "a", "bare": ""})
	f.equal("the limits", []any{s.Memory, s.CPUs, s.Gateway.MaxTokens}, []any{int64(1 << 30), 2.0, int64(0)})
	f.equal("the working folder", s.Workdir, "api")
	f.equal("the image", []string{s.Image, s.ImageID}, []string{"usual", "sha256:usual"})
	f.equal("the start", []string{p.Box.Branch, p.Box.Base}, []string{"foundry/box", f.sh("git rev-parse HEAD")})
	f.equal("the engine", p.Box.Docker.ID, f.fake.About.ID)
	f.wantSaid("git has no user.name and user.email here")

	_, err := f.host.Read("box")
	f.equal("whether the plan left no record", errors.Is(err, record.ErrNoSandbox), true)
	f.wantRefusal(Request{CPUs: new(5.0)}, fault.Usage, "more than the 4")
}

func TestTheBaseIsTheBranchsTipElseFromElseHead(t *testing.T) {
	f := newFixture(t, nil)
	first := f.sh("git rev-parse HEAD; git branch old; git commit -q --allow-empty -m second")
	f.equal("the base from a revision", f.plan(Request{From: "old"}).Box.Base, first)
	f.equal("the base of a branch that exists", f.plan(Request{Branch: "old", From: "main"}).Box.Base, first)
	f.wantSaid("the branch old exists, so it starts from its own tip")
	f.wantRefusal(Request{From: "old", Dirty: true}, fault.Usage, "--dirty brings changes made on top of your HEAD")
	f.equal("the base with --dirty", f.plan(Request{Dirty: true}).Box.Base, f.sh("git rev-parse HEAD"))
}

func TestTheWorkingFolderExistsOrMayStillCome(t *testing.T) {
	f := newFixture(t, contents{"api/main.go": ""})
	workdir := func(request Request) string { return f.plan(request).Box.Settings.Workdir }
	f.equal("the folder of a source's path", workdir(Request{Repo: filepath.Join(f.checkout, "api")}), "api")
	f.equal("a folder that --dirty may bring", workdir(Request{Workdir: "/workspace/new", Dirty: true}), "new")
	f.wantRefusal(Request{Workdir: "new"}, fault.NotFound, `has no folder "new"`)
	f.wantRefusal(Request{Workdir: "new", Dirty: true, Sparse: true}, fault.NotFound, `has no folder "new"`)
	f.wantRefusal(Request{Sparse: true}, fault.Usage, "--sparse needs a folder")
}

func TestNoSettingCarriesARealCredentialIn(t *testing.T) {
	const key = "not-a-real-key-0123456789"
	f := newFixture(t, nil)
	f.env["ANTHROPIC_API_KEY"] = key
	p := f.plan(Request{Env: []string{"NOTE=harmless"}})
	seed, err := p.Seed()
	worktreetest.NoError(t, err)
	for _, file := range seed.Home {
		f.wantIn(string(file.Content), key, false)
	}
	placeholder := MainContainer(p.Box, p.Runtime).Env["ANTHROPIC_API_KEY"]
	f.equal("whether the sandbox has a placeholder", placeholder != "" && placeholder != key, true)

	f.wantRefusal(Request{Env: []string{"NOTE=Bearer " + key}}, fault.Refused, "the variable NOTE would put the real")
	f.configure("services: {db: {image: usual, environment: {NOTE: " + key + "}}}")
	f.wantRefusal(Request{}, fault.Refused, "service db: the variable NOTE")
	f.configure("services: {db: {image: usual, command: [run, " + key + "]}}")
	f.wantRefusal(Request{}, fault.Refused, "service db would get the real value of ANTHROPIC_API_KEY")
}

func TestWiderAccessIsWarnedOf(t *testing.T) {
	f := newFixture(t, nil)
	f.env["SSH_AUTH_SOCK"] = filepath.Join(f.dir, "agent")
	s := f.plan(Request{AllowPR: true, WithSSH: true, NoIsolateCredentials: true}).Box.Settings.Gateway
	f.equal("the settings", []bool{s.GitHub.AllowPR, s.SSHAgent, s.ExposeCredentials}, []bool{true, true, true})
	for _, words := range []string{"--allow-pr has no effect", "every key in your ssh agent", "are not isolated"} {
		f.wantSaid(words)
	}
	s = f.plan(Request{}).Box.Settings.Gateway
	f.equal("the usual settings", s.GitHub.AllowPR || s.SSHAgent || s.ExposeCredentials, false)
	f.wantSaid("no agent has a credential")
}
