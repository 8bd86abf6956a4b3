package agents

import (
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"foundry/internal/parse"
	"foundry/network"
)

// urlsOf lists where a server is reached, which for a bridge such as mcp-remote is in its arguments.
func urlsOf(server document) []string {
	all := []string{text(server["url"]), text(server["httpUrl"]), text(server["base_url"])}
	all = slices.Concat(all, texts(server["command"]), texts(server["args"]))
	return slices.DeleteFunc(all, func(word string) bool { _, ok := targetOf(word); return !ok })
}

func hostOf(server document) string {
	for _, address := range urlsOf(server) {
		target, _ := targetOf(address)
		return ruleFor(target)
	}
	return "HOST"
}

func targetOf(address string) (target network.Target, ok bool) {
	parsed, err := url.Parse(address)
	if err != nil {
		return target, false
	}
	port, ok := map[string]uint16{"http": 80, "https": 443, "ws": 80, "wss": 443}[parsed.Scheme]
	target, err = network.ParseTarget(parsed.Host, port)
	return target, ok && err == nil
}

func ruleFor(target network.Target) string {
	if !target.IsLoopback() && (target.Port == 80 || target.Port == 443) {
		return target.Host
	}
	return fmt.Sprintf("%s:%d", strings.TrimSuffix(target.String(), fmt.Sprint(":", target.Port)), target.Port)
}

// checkURL says what keeps the sandbox from an address. With no network at all there is nothing to add.
func (r *renderer) checkURL(what, address string) {
	target, ok := targetOf(address)
	if !ok || r.Policy == nil || r.Policy.Mode() == network.None {
		return
	}
	switch decision := r.Policy.Connect(target); {
	case decision.Verdict == network.Denied:
		r.unready(what, fmt.Sprintf("the rule %s denies %s", decision.Rule, target.Host))
	case decision.Verdict == network.OutsideMode:
		r.unready(what, "add --network limited --allow "+ruleFor(target))
	case !decision.Allowed():
		r.unready(what, "add --allow "+ruleFor(target))
	}
}

// checkServer says what an MCP server that the sandbox has still needs.
func (r *renderer) checkServer(what string, server document) {
	needed := append(texts(server["env_vars"]), text(server["bearer_token_env_var"]))
	for _, variable := range object(server["env_http_headers"]) {
		needed = append(needed, text(variable))
	}
	// One with a default, as in ${NAME:-value}, is not needed.
	reference := regexp.MustCompile(`\$\{([A-Za-z_]\w*)\}|\$([A-Z][A-Z0-9_]*)|\{env:(\w+)\}`)
	for _, match := range reference.FindAllStringSubmatch(fmt.Sprint(server), maxNotes) {
		needed = append(needed, strings.Join(match[1:], ""))
	}
	slices.Sort(needed)
	granted := false
	for _, variable := range slices.Compact(needed) {
		switch {
		case variable == "", strings.HasPrefix(variable, "CLAUDE_"), variable == "PWD", variable == "extensionPath":
		case slices.Contains(r.Variables, variable):
		case r.Secrets.InVariable(variable, "") && !slices.ContainsFunc(urlsOf(server), isPlainHTTP):
			r.unready(what, addCredential(variable, hostOf(server)))
			granted = true
		default:
			r.unready(what, "add --env "+variable)
		}
	}
	// A credential's hosts are allowed with it.
	if !granted {
		for _, address := range urlsOf(server) {
			r.checkURL(what, address)
		}
	}
}

// checkServerFile is for the .mcp.json of a repository or a plugin, which the sandbox gets as it is. Others wrote it,
// so no path in it is looked at on the host.
func (r *renderer) checkServerFile(content []byte, owner string, off []string) {
	var file document
	value, err := parse.JSON(parse.Decode(content))
	if err != nil || json.Unmarshal(value.Pack(), &file) != nil {
		return // The agent says so itself.
	}
	if servers, wrapped := file["mcpServers"].(document); wrapped {
		file = servers
	}
	nameOrAbsolute := regexp.MustCompile(`^(/[\w./+-]{1,200}|[\w.+-]{1,60})$`)
	for _, name := range sortedKeys(file)[:min(len(file), maxNotes)] {
		server := object(file[name])
		what := fmt.Sprintf("the MCP server %.60s of %s", strings.Join(strings.Fields(name), " "), owner)
		program := text(server["command"])
		if isOff(server) || slices.Contains(off, name) || r.Secrets.InText(name+" "+program) {
			continue
		}
		if nameOrAbsolute.MatchString(program) {
			if err := checkProgram(program); err != nil {
				r.unready(what, err.Error())
				continue
			}
			(&command{renderer: r, programs: []string{program}}).expect(what)
		}
		r.checkServer(what, server)
	}
}
