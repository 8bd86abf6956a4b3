package sandbox

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"foundry/credentials"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/network"
	"foundry/network/githubapi"
)

// Access is what a Request asks of the gateway, beside hosts.
type Access struct {
	AllowPR bool `json:"allow_pr,omitempty"`
	// MaxTokens is nil for the config's budget, and zero for none.
	MaxTokens *int64 `json:"max_tokens,omitempty"`
	WithSSH   bool   `json:"with_ssh,omitempty"`
	// NoIsolateCredentials gives commands the real values in place of placeholders.
	NoIsolateCredentials bool `json:"no_isolate_credentials,omitempty"`
}

// grant settles the credentials in s, and what may be done with them.
func (a Access) grant(s *gatewayd.Settings, cfg config.Config, getenv func(string) string) (err error) {
	if a.WithSSH && getenv("SSH_AUTH_SOCK") == "" {
		return fault.New(fault.Credential, "--with-ssh needs an ssh agent, and SSH_AUTH_SOCK is not set").Hint("start one with `eval $(ssh-agent)`, and add your key with `ssh-add`")
	}
	s.SSHAgent, s.ExposeCredentials = a.WithSSH, a.NoIsolateCredentials
	s.GitHub.AllowPR = a.AllowPR || cfg.GitHub.AllowPR
	s.MaxTokens = *cmp.Or(a.MaxTokens, &cfg.Budget.MaxTokens)
	s.Grants, err = cfg.Grants(getenv)
	return err
}

func isGitHub(grant credentials.Grant) bool { return grant.Provider == credentials.GitHub }

// settleAccess ties the GitHub policy to the repository, and says what the user should know of it all.
func (p *Plan) settleAccess() {
	s, report := &p.box.Settings.Gateway, p.box.manager.Report
	s.GitHub.Repo = githubapi.RepoOf(p.mirror.Source.GuestURL())
	switch {
	case !p.request.AllowPR:
	case s.GitHub.Repo == "":
		report.Warn("--allow-pr has no effect: the origin of %s is not on github.com", p.mirror.Source.Name)
	case !slices.ContainsFunc(s.Grants, isGitHub):
		report.Warn("--allow-pr needs a GitHub token: export GH_TOKEN, or use gh's login with `foundry config set github.token gh`")
	}
	if s.SSHAgent {
		report.Warn("the sandbox can sign with every key in your ssh agent; over ssh, to a host that is allowed on port 22, it bypasses the push policy")
	}
	if s.ExposeCredentials {
		report.Warn("credentials are not isolated: every program in the sandbox can read the real values, and send them to any allowed host")
	}
	for _, rule := range s.PublicSuffixRules() {
		report.Warn("the rule %s covers a domain under which anyone can have a name; name the hosts instead", rule)
	}
	hasModel := slices.ContainsFunc(s.Grants, func(g credentials.Grant) bool {
		return g.Provider != "" && !isGitHub(g) || g.Env == "AWS_BEARER_TOKEN_BEDROCK"
	})
	if !hasModel && s.Mode == network.Limited {
		report.Note("no agent has a credential: export ANTHROPIC_API_KEY, CLAUDE_CODE_OAUTH_TOKEN, OPENAI_API_KEY or GEMINI_API_KEY before `new`, or log in inside")
	}
}

// exposedVariables returns the real values for a command in a sandbox made with
// --no-isolate-credentials. They come from the gateway's memory and go to that
// one command, so neither foundry nor Docker stores them.
func (b *Sandbox) exposedVariables(ctx context.Context) (env []string, err error) {
	if !b.Settings.Gateway.ExposeCredentials {
		return nil, nil
	}
	secrets, err := gatewayd.Exposed(ctx, b.Path())
	if errors.Is(err, gatewayd.ErrNotRunning) {
		return nil, nil // Wake has said that it is degraded.
	}
	for name, secret := range secrets {
		env = append(env, name+"="+secret.Reveal())
	}
	return env, err
}
