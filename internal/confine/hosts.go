package confine

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"foundry/credentials"
	"foundry/internal/image/registries"
	"foundry/internal/parse"
	"foundry/internal/run"
	"foundry/internal/safefs"
	"foundry/network"
	"foundry/network/gateway"
	"foundry/state"
)

const registriesRule = "group:" + network.GroupRegistries

func (c *Executor) gatewaySettings(allowed []run.Denial) (s gateway.Settings, err error) {
	n := c.Config.Network
	s = gateway.Settings{Mode: n.Mode, Deny: n.Deny, ConnectTo: n.ConnectTo}
	s.Allow = slices.Concat([]network.Rule(n.Allow), c.options.Allow)
	texts := []string{"group:agents", registriesRule}
	if given := c.options.Settings; given != nil {
		texts, s.Allow, s.Deny = nil, append(s.Allow, given.Allow...), slices.Concat(s.Deny, given.Deny)
	}
	for _, denial := range allowed {
		if denial.Kind == run.NetworkDenial {
			texts = append(texts, denial.Rule)
		}
	}
	for _, text := range texts {
		rule, err := network.ParseAllow(text)
		if err != nil {
			return s, err
		}
		s.Allow = append(s.Allow, rule)
	}
	return s, nil
}

// grants leaves out, under a settings file, the built-in credentials that would open a host which it doesn't list.
func (c *Executor) grants(s gateway.Settings) ([]credentials.Grant, error) {
	grants, err := c.Config.Grants(c.home, os.Getenv)
	if err != nil || c.options.Settings == nil {
		return grants, err
	}
	policy, err := s.Policy(nil, nil)
	if err != nil {
		return nil, err
	}
	unlisted := func(host string) bool { return !policy.Connect(network.Target{Host: host, Port: 443}).Allowed() }
	var kept []credentials.Grant
	for _, grant := range grants {
		if grant.Provider != "" {
			grant.Hosts = slices.DeleteFunc(grant.Hosts, unlisted)
		}
		if len(grant.Hosts) > 0 && !slices.Contains(c.options.Settings.DropEnv, grant.Env) {
			kept = append(kept, grant)
		}
	}
	return kept, nil
}

// addRegistries returns the variables that name them, since the tools' own config files may be hidden.
func (c *Executor) addRegistries(ctx context.Context, s *gateway.Settings) (variables, error) {
	isGroup := func(rule network.Rule) bool { return rule.String() == registriesRule }
	if s.Mode != network.Limited || !slices.ContainsFunc(s.Allow, isGroup) {
		return variables{}, nil
	}
	found, err := registries.OnHost(ctx, c.home, os.Environ(), c.report)
	if err != nil {
		return nil, fmt.Errorf("ask the host for its package registries: %w", err)
	}
	access := registries.Combine(found, nil)
	s.Registries, s.NPMRegistry = access.Rules(c.report), access.NPM
	access.YieldToProject(os.Getenv, projectFolders(c.Dir), func(path string) ([]byte, error) {
		return safefs.ReadFile(path, parse.MaxBytes)
	})
	return access.Env, nil
}

// projectFolders lists dir and the folders above it, up to the top of its repository.
func projectFolders(dir string) (dirs []string) {
	userHome, _ := resolved(state.UserHome(os.Getenv))
	for ; dir != userHome && dir != "/"; dir = filepath.Dir(dir) {
		if dirs = append(dirs, dir); safefs.Dir(dir).Exists(".git") {
			break
		}
	}
	return dirs
}
