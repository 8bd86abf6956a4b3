package credentials

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/progress"
	"foundry/state"
)

// Grant is one credential of one sandbox. It holds no secret, and is stored.
type Grant struct {
	// Config has its source spelled out.
	Config
	// Placeholder is the value of Env in the sandbox.
	Placeholder string `json:"placeholder"`
	// Provider is set for a built-in credential.
	Provider Provider `json:"provider,omitempty"`
	// BaseURL is where requests to the provider go instead.
	BaseURL string `json:"base_url,omitempty"`
}

// Secrets holds the real value of each grant, by the grant's Env.
type Secrets map[string]Secret

// Plan grants a new sandbox the configured credentials, and the built-in ones
// whose real value exists. A later entry replaces an earlier or built-in one
// with the same Env. A login of the home counts only for a provider that has
// no other credential. Plan reads no secret, and runs nothing.
func Plan(configured []Config, home state.Home, getenv func(string) string) ([]Grant, error) {
	logins, err := storedLogins(home)
	if err != nil {
		return nil, err
	}
	isConfigured := func(b builtin) bool {
		return slices.ContainsFunc(configured, func(c Config) bool { return c.Env == b.env })
	}
	// An optional key whose variable is empty will be left out, so it keeps no login from counting.
	isGiven := func(b builtin) bool {
		return slices.ContainsFunc(configured, func(c Config) bool {
			isEmpty := c.From.File == "" && c.From.Command == nil && getenv(cmp.Or(c.From.Env, c.Env)) == ""
			return c.Env == b.env && (!c.Optional || !isEmpty)
		})
	}
	var grants []Grant
	for _, known := range builtins {
		hasOther := slices.ContainsFunc(builtins, func(b builtin) bool {
			return b.provider == known.provider && (b.find(getenv) != "" || isGiven(b))
		})
		from := Source{Env: known.find(getenv)}
		if !hasOther {
			from.Login = logins[known.env]
		}
		if from.Env == "" && from.Login == "" || isConfigured(known) {
			continue
		}
		base, err := baseURL(known.provider, getenv)
		if err != nil {
			return nil, err
		}
		config := Config{Env: known.env, From: from, Hosts: known.provider.hosts(), Query: known.query}
		grants = append(grants, Grant{config, placeholder(known.prefix), known.provider, base})
	}
	for _, config := range configured {
		grant, err := planConfigured(config, logins[config.Env], getenv)
		if err != nil {
			return nil, err
		}
		grants = append(slices.DeleteFunc(grants, func(g Grant) bool { return g.Env == config.Env }), grant)
	}
	return grants, nil
}

func planConfigured(config Config, login Login, getenv func(string) string) (Grant, error) {
	if err := config.Validate(); err != nil {
		return Grant{}, err
	}
	grant := Grant{Config: config, Placeholder: placeholder("")}
	var err error
	switch {
	case config.From.count() == 0 && login != "" && strings.TrimSpace(getenv(config.Env)) == "" &&
		slices.ContainsFunc(builtins, config.isSourceOf):
		grant.From.Login = login
	case config.From.count() == 0:
		grant.From.Env = config.Env
	case config.From.File != "":
		grant.From.File, err = absolute(config.From.File, getenv)
	case len(config.From.Command) > 0 && strings.HasPrefix(config.From.Command[0], "~/"):
		grant.From.Command = slices.Clone(config.From.Command)
		grant.From.Command[0], err = absolute(config.From.Command[0], getenv)
	}
	if err != nil {
		return Grant{}, err
	}
	for _, known := range builtins {
		if config.isSourceOf(known) {
			grant.Provider, grant.Placeholder = known.provider, placeholder(known.prefix)
			grant.BaseURL, err = baseURL(known.provider, getenv)
		}
	}
	return grant, err
}

// isSourceOf reports whether c is a provider's key, with other settings.
func (c Config) isSourceOf(known builtin) bool {
	return known.env == c.Env && slices.Contains(c.Hosts, known.provider.hosts()[0])
}

// absolute fixes a path now, because a restart may come from another folder.
func absolute(path string, getenv func(string) string) (string, error) {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := state.UserHome(getenv)
		return filepath.Join(home, rest), err
	}
	return filepath.Abs(path)
}

func placeholder(prefix string) string { return prefix + "foundry-placeholder-" + rand.Text() }

// Derive returns grants whose placeholders depend only on seed and their variables, for files that outlast a gateway.
func Derive(grants []Grant, seed string) []Grant {
	derived, random := slices.Clone(grants), len(rand.Text())
	for i, grant := range grants {
		sum := sha256.Sum256([]byte(seed + " " + grant.Env))
		prefix := grant.Placeholder[:len(grant.Placeholder)-random]
		derived[i].Placeholder = prefix + base32.StdEncoding.EncodeToString(sum[:])[:random]
	}
	return derived
}

func baseURL(provider Provider, getenv func(string) string) (string, error) {
	variable := providers[provider].baseVariable
	if variable == "" || getenv(variable) == "" {
		return "", nil
	}
	base, err := url.Parse(strings.TrimSpace(getenv(variable)))
	if err != nil || base.Scheme != "https" || base.Hostname() == "" || base.User != nil || base.RawQuery != "" {
		return "", fault.New(fault.Credential, "%s must be an https URL with no password or query", variable).
			Hint("foundry never sends a key over plain HTTP; correct %s, or unset it", variable)
	}
	return strings.TrimSuffix(base.String(), "/"), nil
}

// Resolve reads the real value of each grant. The error names the first one that
// is missing and not optional, and has the code fault.Credential.
func Resolve(ctx context.Context, grants []Grant, getenv func(string) string) (Secrets, error) {
	_, secrets, err := Available(ctx, grants, getenv, nil)
	return secrets, err
}

// Available is Resolve for grants that nothing has yet. It returns those that have a value, and notes the others.
func Available(
	ctx context.Context, grants []Grant, getenv func(string) string, report progress.Reporter,
) (available []Grant, _ Secrets, _ error) {
	secrets := Secrets{}
	for _, grant := range grants {
		if grant.From.Secret != "" {
			available = append(available, grant)
			continue
		}
		secret, err := grant.read(ctx, getenv)
		switch {
		case err == nil:
			available, secrets[grant.Env] = append(available, grant), secret
		case grant.Optional && ctx.Err() == nil:
			report.Note("the optional credential %s is left out: %v", grant.Env, err)
		default:
			return nil, nil, fault.New(fault.Credential, "the credential %s is missing: %w", grant.Env, err).
				Hint("%s", grant.From.hint())
		}
	}
	return available, secrets, nil
}

// Known returns resolved, and every built-in credential that the host's
// variables hold, granted or not.
func Known(resolved Secrets, getenv func(string) string) Secrets {
	known := Secrets{}
	for _, variable := range secretVariables() {
		if value := strings.TrimSpace(getenv(variable)); value != "" {
			known[variable] = NewSecret(value)
		}
	}
	for name, secret := range resolved {
		if other, ok := known[name]; ok && other.Reveal() != secret.Reveal() {
			known["$"+name] = other
		}
		known[name] = secret
	}
	return known
}

// Renew returns grants with placeholders of their own, for a copy of a sandbox,
// and the pairs of an old and a new text that put them in its files.
func Renew(grants []Grant) ([]Grant, []string) {
	// Claude Code remembers a key by this many characters from its end.
	const remembered = 20
	renewed := slices.Clone(grants)
	var pairs []string
	for i, grant := range grants {
		old, fresh := grant.Placeholder, placeholder("")
		renewed[i].Placeholder = old[:max(0, len(old)-len(fresh))] + fresh
		pairs = append(pairs, old, renewed[i].Placeholder)
		pairs = append(pairs, old[max(0, len(old)-remembered):], fresh[len(fresh)-remembered:])
	}
	return renewed, pairs
}
