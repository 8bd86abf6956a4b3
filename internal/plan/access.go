package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"

	"foundry/credentials"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/image/registries"
	"foundry/internal/record"
	"foundry/network"
)

func isGitHub(grant credentials.Grant) bool { return grant.Provider == credentials.GitHub }

// reportAccess warns where a sandbox gets more access than usual, or less than the request asked for.
func reportAccess(box *record.Sandbox, request Request) {
	s, report := box.Settings.Gateway, box.Host.Report
	switch {
	case !request.AllowPR:
	case s.GitHub.Repo == "":
		report.Warn("--allow-pr has no effect: the origin of %s is not on github.com", box.Source.Name)
	case !slices.ContainsFunc(s.Grants, isGitHub):
		report.Warn("--allow-pr needs a GitHub token: run `foundry login github`, export GH_TOKEN, " +
			"or use gh's login with `foundry config set github.token gh`")
	}
	if s.SSHAgent {
		report.Warn("the sandbox can sign with every key in your ssh agent; " +
			"over ssh, to a host that is allowed on port 22, it bypasses the push policy")
	}
	if s.ExposeCredentials {
		report.Warn("credentials are not isolated: every program in the sandbox can read the real values, " +
			"and send them to any allowed host")
	}
	for _, rule := range s.PublicSuffixRules() {
		report.Warn("the rule %s covers a domain under which anyone can have a name; name the hosts instead", rule)
	}
	hasModel := slices.ContainsFunc(s.Grants, func(g credentials.Grant) bool {
		return g.Provider != "" && !isGitHub(g) || g.Env == "AWS_BEARER_TOKEN_BEDROCK"
	})
	if !hasModel && s.Mode == network.Limited {
		report.Note("no agent has a credential: before `new`, run `foundry login claude` (or codex, gemini or " +
			"opencode), or export ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY; or log in inside")
	}
}

// gatewaySettings works out what a new sandbox may reach, and with which credentials.
func (r Request) gatewaySettings(host *record.Host, cfg config.Config) (s gatewayd.Settings, err error) {
	s = gatewayd.Settings{
		Mode: cmp.Or(r.Network, cfg.Network.Mode), Allow: slices.Clone(cfg.Network.Allow), Deny: cfg.Network.Deny,
		ConnectTo: cfg.Network.ConnectTo, MaxTokens: *cmp.Or(r.MaxTokens, &cfg.Budget.MaxTokens),
		SSHAgent: r.WithSSH, ExposeCredentials: r.NoIsolateCredentials, FollowRedirects: true,
	}
	s.GitHub.AllowPR = r.AllowPR || cfg.GitHub.AllowPR
	if s.Mode == network.None && len(r.Allow) > 0 {
		return s, fault.New(fault.Usage, "--allow has no effect when the network mode is none").
			Hint("leave it out, or use --network limited")
	}
	for _, text := range slices.Concat(r.Allow, []string{"group:agents", "group:" + network.GroupRegistries}) {
		rule, err := network.ParseAllow(text)
		if err != nil {
			return s, fault.New(fault.Usage, "%w", err)
		}
		s.Allow = append(s.Allow, rule)
	}
	if r.WithSSH && host.Getenv("SSH_AUTH_SOCK") == "" {
		return s, fault.New(fault.Credential, "--with-ssh needs an ssh agent, and SSH_AUTH_SOCK is not set").
			Hint("start one with `eval $(ssh-agent)`, and add your key with `ssh-add`")
	}
	if s.Grants, err = cfg.Grants(host.Home, host.Getenv); err != nil {
		return s, err
	}
	if s.HostEnv, err = gatewayd.RecordHostEnv(host.Getenv); err != nil {
		return s, err
	}
	return s, s.Validate()
}

// knownSecrets returns the real credentials that the sandbox must not get: its gateway's, and the host's others.
func (p *Plan) knownSecrets() credentials.Secrets {
	return credentials.Known(p.Secrets, p.Box.Host.Getenv)
}

// CheckNoSecret refuses variables that would carry a real credential into a sandbox.
func CheckNoSecret(variables config.Variables, known credentials.Secrets) error {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if credential, found := known.FoundIn(variables[name]); found {
			const leaks = "the variable %s would put the real value of %s into the sandbox"
			return fault.New(fault.Refused, leaks, name, credential).
				Hint("leave it out: the sandbox gets a placeholder, and the gateway adds the real value")
		}
	}
	return nil
}

// checkSecrets refuses settings that would carry a real credential into the sandbox or a service.
func checkSecrets(settings record.Settings, known credentials.Secrets) error {
	for _, s := range settings.Project.Services {
		if err := CheckNoSecret(s.Env, known); err != nil {
			return fmt.Errorf("service %s: %w", s.Name, err)
		}
		if credential, found := known.FoundIn(fmt.Sprint(s.Entrypoint, s.Command, s.Health, s.Copies, s.Build)); found {
			return fault.New(fault.Refused, "service %s would get the real value of %s", s.Name, credential).
				Hint("leave it out: a service has no way out to use it")
		}
	}
	return CheckNoSecret(settings.Env, known)
}

// askHostTools asks the host's package tools for their registries while the repository is fetched.
// The tools would outlive a command that failed meanwhile, so stop ends them.
func askHostTools(ctx context.Context, host *record.Host) (answer func() ([]registries.Registry, error), stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var found []registries.Registry
	var err error
	var asking sync.WaitGroup
	asking.Go(func() { found, err = registries.OnHost(ctx, host.Home, os.Environ(), host.Report) })
	answer = func() ([]registries.Registry, error) {
		asking.Wait()
		return found, err
	}
	return answer, func() {
		cancel()
		asking.Wait()
	}
}

// addRegistries lets the sandbox reach the registries that its tools and the host's use.
func (p *Plan) addRegistries(ctx context.Context, hostRegistries func() ([]registries.Registry, error)) (err error) {
	host, s := p.Box.Host, &p.Box.Settings
	if s.Gateway.Mode != network.Limited {
		return nil
	}
	trusted := p.Request.Trust || !p.project.RepositoryNamedImage()
	var inImage []registries.Registry
	if trusted || s.WritableRoot {
		run := func(ctx context.Context, script string) ([]byte, error) { return runInImage(ctx, p.Box, script) }
		if inImage, err = registries.InImage(ctx, host.Home, s.ImageID, run, host.Report); err != nil {
			return fmt.Errorf("ask the image for its package registries: %w", err)
		}
	}
	onHost, err := hostRegistries()
	if err != nil {
		return fmt.Errorf("ask the host for its package registries: %w", err)
	}
	ofTools, err := toolRegistries(ctx, p.Box, p.Runtime)
	if err != nil {
		return err
	}
	// An image can name any host as its registry, so one that the repository chose can add no host of its own.
	if !trusted {
		inImage = registries.KnownSources(inImage, onHost)
	}
	access, ofHost := registries.ForSandbox(onHost, slices.Concat(ofTools, inImage)), registries.Combine(onHost, nil)
	s.Gateway.Registries, s.Gateway.NPMRegistry = access.Rules(host.Report), access.NPM
	// The home gets the host's settings even where the image has the same.
	if p.registryFiles, err = ofHost.MoveToFiles(host.Getenv); err != nil {
		return err
	}
	if _, err = access.MoveToFiles(host.Getenv); err != nil {
		return err
	}
	read := func(name string) ([]byte, error) { return p.base.tree.ReadFile(ctx, name) }
	access.YieldToProject(host.Getenv, []string{".", s.Workdir}, read)
	for name, value := range access.Env {
		if _, chosen := s.Env[name]; !chosen {
			s.Env[name] = value
		}
	}
	return nil
}
