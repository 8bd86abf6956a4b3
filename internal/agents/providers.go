package agents

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"foundry/credentials"
	"foundry/network"
)

// ownProviders are those that Codex has built in, each with its address if that is on the host.
var ownProviders = map[string]string{
	"openai": "", "ollama": "http://localhost:11434", "lmstudio": "http://localhost:1234",
}

// checkProvider refuses what only an older Codex takes. One such provider, even unused, keeps Codex from starting.
func checkProvider(id string, onHost document) error {
	switch _, reserved := ownProviders[id]; {
	case reserved:
		return errors.New("that name now belongs to a provider of Codex's own; rename it")
	case onHost["wire_api"] == "chat":
		return errors.New(`its wire_api is one that Codex has dropped; set that to "responses"`)
	case strings.HasPrefix(id, "amazon-bedrock"):
		return errors.New("it needs your AWS credentials, which stay on the host")
	}
	return nil
}

// provider returns one of Codex's model providers, with variables in place of the keys that it holds or fetches.
func (l codexLayers) provider(id string, onHost document, what string) (document, error) {
	if err := checkProvider(id, onHost); err != nil {
		return nil, err
	}
	provider := withKeys(document{"name": id}, onHost, "name", "base_url", "wire_api", "query_params",
		"request_max_retries", "stream_max_retries", "stream_idle_timeout_ms")
	if _, err := l.clean("", provider, true); err != nil {
		return nil, fmt.Errorf("%w; keep it out of base_url and query_params", errSecret)
	}
	withKeys(provider, onHost, "env_key", "requires_openai_auth", "supports_websockets")
	// A variable that the sandbox lacks makes Codex stop and say so, where leaving the provider out would send the
	// work to another.
	if token := text(onHost["experimental_bearer_token"]); token != "" || onHost["auth"] != nil {
		provider["env_key"] = cmp.Or(l.grantOf(token), text(provider["env_key"]), variableFor(id, "API_KEY"))
	}
	fromVariables, literal := document{}, document{}
	maps.Copy(fromVariables, object(onHost["env_http_headers"]))
	for header, value := range object(onHost["http_headers"]) {
		if cleaned, err := l.clean(header, value, true); err == nil {
			literal[header] = cleaned
		} else {
			fromVariables[header] = variableFor(id, header)
		}
	}
	setUnlessEmpty(provider, "http_headers", literal)
	setUnlessEmpty(provider, "env_http_headers", fromVariables)
	if _, err := l.clean("", provider, false); err != nil {
		return nil, err
	}

	l.checkAccess(id, provider, what)
	return provider, nil
}

// checkAccess names the keys and the rule that a provider still needs.
func (l codexLayers) checkAccess(id string, provider document, what string) {
	address, key := text(provider["base_url"]), text(provider["env_key"])
	var fixes []string
	if key != "" {
		// Codex shows this when it misses the variable.
		if fixes = l.keyFix(key, "", address); len(fixes) > 0 {
			applied := "`foundry rebuild` applies it here."
			if l.underRun() {
				applied = "Then start Codex again."
			}
			provider["env_key_instructions"] = "On the host, " + fixes[0] + ". " + applied
		}
	} else if provider["requires_openai_auth"] == true && l.placeholder("OPENAI_API_KEY") != "" {
		fixes = l.keyFix("OPENAI_API_KEY", "", address)
	}
	fromVariables := object(provider["env_http_headers"])
	for _, header := range sortedKeys(fromVariables) {
		// Codex leaves out a header whose variable is not set, which is how one is made optional.
		if variable := text(fromVariables[header]); variable == variableFor(id, header) || l.Getenv(variable) != "" {
			fixes = append(fixes, l.keyFix(variable, header, address)...)
		}
	}
	for _, fix := range fixes {
		l.unready(what, fix)
	}
	// A credential's hosts are allowed with it.
	if len(fixes) == 0 || isPlainHTTP(address) {
		l.checkURL(what, address)
	}
}

func isPlainHTTP(address string) bool { return strings.HasPrefix(address, "http://") }

// grantOf returns the variable of the credential that has this value, or "".
func (s Setup) grantOf(value string) string {
	for _, grant := range s.Grants {
		if value != "" && s.Secrets[grant.Env].Reveal() == value {
			return grant.Env
		}
	}
	return ""
}

// keyFix returns what it takes for a variable's real value to reach that address, if anything.
func (s Setup) keyFix(variable, header, address string) []string {
	target, known := targetOf(address)
	at := slices.IndexFunc(s.Grants, func(g credentials.Grant) bool { return g.Env == variable })
	fix := addCredential(variable, hostOf(document{"url": address}))
	switch {
	case (at < 0 || s.Exposed) && slices.Contains(s.Variables, variable):
		return nil
	case isPlainHTTP(address):
		fix = "add --env " + variable + ", since the gateway adds credentials only over https"
	case at >= 0 && (!known || sendsTo(s.Grants[at], target)):
		return nil
	case header != "":
		fix = addCredential(variable+", header: "+header, hostOf(document{"url": address}))
	}
	if at < 0 && s.Getenv(variable) == "" {
		fix = fmt.Sprintf("export its key as %s, and %s", variable, fix)
	}
	return []string{fix}
}

func sendsTo(grant credentials.Grant, target network.Target) bool {
	var rules []network.Rule
	for _, host := range grant.Hosts {
		if rule, err := network.ParseSavedAllow(host); err == nil {
			rules = append(rules, rule)
		}
	}
	policy, err := network.NewPolicy(network.Limited, rules, nil, nil)
	base, _ := targetOf(grant.BaseURL)
	return base == target || err == nil && policy.Connect(target).Allowed()
}
