package agents

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"foundry/credentials"
	"foundry/network"
)

// provider returns one of Codex's model providers, with variables in place of the keys that it holds or fetches.
func (r *renderer) provider(id string, onHost document, what string) (document, error) {
	provider := withKeys(document{}, onHost, "name", "base_url", "wire_api", "query_params", "request_max_retries",
		"stream_max_retries", "stream_idle_timeout_ms")
	if _, err := r.clean("", provider, true); err != nil {
		return nil, fmt.Errorf("%w; keep it out of base_url and query_params", errSecret)
	}
	withKeys(provider, onHost, "env_key", "requires_openai_auth", "supports_websockets")
	// A variable that the sandbox lacks makes Codex stop and say so, where leaving the provider out would send the
	// work to another.
	if token := text(onHost["experimental_bearer_token"]); token != "" || onHost["auth"] != nil {
		provider["env_key"] = cmp.Or(r.grantOf(token), text(provider["env_key"]), variableFor(id, "API_KEY"))
	}
	fromVariables, literal := document{}, document{}
	maps.Copy(fromVariables, object(onHost["env_http_headers"]))
	for header, value := range object(onHost["http_headers"]) {
		if cleaned, err := r.clean(header, value, true); err == nil {
			literal[header] = cleaned
		} else {
			fromVariables[header] = variableFor(id, header)
		}
	}
	setUnlessEmpty(provider, "http_headers", literal)
	setUnlessEmpty(provider, "env_http_headers", fromVariables)
	if _, err := r.clean("", provider, false); err != nil {
		return nil, err
	}

	before, address := len(r.Unready), text(provider["base_url"])
	if key := text(provider["env_key"]); key != "" {
		r.checkKey(what, key, "", address)
	}
	for _, header := range sortedKeys(fromVariables) {
		// Codex leaves out a header whose variable is not set, which is how one is made optional.
		if variable := text(fromVariables[header]); variable == variableFor(id, header) || r.Getenv(variable) != "" {
			r.checkKey(what, variable, header, address)
		}
	}
	if len(r.Unready) == before {
		r.checkURL(what, address)
	}
	return provider, nil
}

// grantOf returns the variable of the credential that has this value, or "".
func (r *renderer) grantOf(value string) string {
	for _, grant := range r.Grants {
		if value != "" && r.Secrets[grant.Env].Reveal() == value {
			return grant.Env
		}
	}
	return ""
}

// checkKey says so unless the gateway adds the variable's real value at that address, or the sandbox has it outright.
func (r *renderer) checkKey(what, variable, header, address string) {
	target, known := targetOf(address)
	at := slices.IndexFunc(r.Grants, func(g credentials.Grant) bool { return g.Env == variable })
	switch {
	case at < 0 && slices.Contains(r.Variables, variable), at >= 0 && (!known || sendsTo(r.Grants[at], target)):
	case header != "":
		r.unready(what, addCredential(variable+", header: "+header, hostOf(document{"url": address})))
	default:
		r.unready(what, addCredential(variable, hostOf(document{"url": address})))
	}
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
