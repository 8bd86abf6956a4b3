package plan

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/project/services"
	"foundry/internal/record"
	"foundry/internal/toolchain"
	"foundry/network"
)

// Change is one way in which a rebuilt sandbox differs. Its JSON is a contract.
type Change struct {
	Setting string `json:"setting"`
	// Before is empty for what is added, and After for what goes. A variable shows only its name.
	Before string `json:"before"`
	After  string `json:"after"`
}

func (c Change) String() string {
	switch {
	case c.Before == "":
		return fmt.Sprintf("%s: adds %s", c.Setting, c.After)
	case c.After == "":
		return fmt.Sprintf("%s: removes %s", c.Setting, c.Before)
	case c.Before == c.After:
		return fmt.Sprintf("%s: changes %s", c.Setting, c.After)
	}
	return fmt.Sprintf("%s: %s, in place of %s", c.Setting, c.After, c.Before)
}

// Changes lists how the planned sandbox differs from Previous.
func (p *Plan) Changes() []Change {
	changes, after := []Change{}, facts(p.Box.Settings)
	for i, before := range facts(p.Previous.Settings) {
		both := maps.Clone(before.items)
		maps.Copy(both, after[i].items)
		for _, key := range slices.Sorted(maps.Keys(both)) {
			if was, is := before.items[key], after[i].items[key]; was != is {
				changes = append(changes, Change{before.setting, was.shown, is.shown})
			}
		}
	}
	return changes
}

// ReplacedContainers lists the containers of Previous that can't serve the planned sandbox. A service that is
// described as before keeps its own, with the data in that, if the network that it was made on is still there.
func (p *Plan) ReplacedContainers(hasNetwork bool) ([]backend.ID, error) {
	describe := func(box *record.Sandbox, service services.Service) ([]byte, error) {
		limits := service.Limits(serviceLimits(box))
		service.Memory, service.CPUs, service.PIDs = limits.Memory, limits.CPUs, limits.PIDs
		return json.Marshal(service)
	}
	planned := map[string][]byte{}
	for _, service := range p.Box.Settings.Project.Services {
		var err error
		if planned[service.Name], err = describe(p.Box, service); err != nil {
			return nil, err
		}
	}
	replaced := []backend.ID{p.Box.Container()}
	for _, service := range p.Previous.Settings.Project.Services {
		if was, err := describe(p.Previous, service); err != nil {
			return nil, err
		} else if !hasNetwork || !bytes.Equal(was, planned[service.Name]) {
			replaced = append(replaced, p.Box.ServiceContainer(service.Name))
		}
	}
	return replaced, nil
}

// EarlierForwards are the project's ports as Previous had them.
func (p *Plan) EarlierForwards() []uint16 {
	if p.Previous == nil {
		return nil
	}
	return p.Previous.Settings.Project.Forwards
}

// A fact is what a sandbox has of one setting. The items of two sandboxes are compared by key.
type fact struct {
	setting string
	items   map[string]item
}

// item has in hidden what counts as a change, and may be secret.
type item struct{ shown, hidden string }

func facts(s record.Settings) []fact {
	one := func(setting, value string) fact { return fact{setting, map[string]item{"": {shown: value}}} }
	text := func(value string) string { return value }
	gateway, push := s.Gateway, s.Git.Push
	variables, credentials, services := map[string]item{}, map[string]item{}, map[string]item{}
	for name, value := range s.Env {
		variables[name] = item{name, value}
	}
	for _, grant := range gateway.Grants {
		credentials[grant.Env] = item{shown: grant.Env + " for " + strings.Join(grant.Hosts, ", ")}
	}
	for _, service := range s.Project.Services {
		services[service.Name] = item{service.Name, service.ImageID}
	}
	return []fact{
		one("image", s.Image), each("packages", s.Project.Packages, text),
		each("tools", toolchain.OnPath(s.Tools), toolchain.Tool.String),
		each("agents.versions", assignments(s.AgentVersions), text), one("git.sign", s.Git.Signing.ID),
		one("root", either(s.WritableRoot, "writable", "read-only")), one("workdir", s.Workdir),
		one("memory", either(s.Memory == 0, "no limit", config.Size(s.Memory).String())),
		one("cpus", limit(s.CPUs)), one("processes", limit(s.PIDs)), one("runtime", s.Runtime),
		each("mounts", s.Mounts, mountSpec), {"env", variables}, each("labels", assignments(s.Labels), text),
		{"services", services}, one("network", string(gateway.Mode)),
		each("allow", gateway.Allow, network.Rule.String), each("deny", gateway.Deny, network.Rule.String),
		each("registries", gateway.Registries, network.Rule.String),
		each("connect_to", assignments(gateway.ConnectTo), text), {"credentials", credentials},
		one("gateway", either(s.RemoteGateway.Image == "", "local", "remote")),
		one("real credentials", either(gateway.ExposeCredentials, "exposed", "isolated")),
		one("pull requests", either(gateway.GitHub.AllowPR, "allowed", "refused")),
		one("ssh agent", either(gateway.SSHAgent, "relayed", "closed")), one("tokens", limit(gateway.MaxTokens)),
		each("git.read", s.Git.Read, text), one("git.max_push_size", limit(push.MaxSize)),
		each("git.protected_branches", push.ProtectedBranches, text),
		each("git.unprotected_branches", push.UnprotectedBranches, text),
		each("git.protected_paths", push.ProtectedPaths, text),
		each("git.unprotected_paths", push.UnprotectedPaths, text),
	}
}

func each[T any](setting string, values []T, show func(T) string) fact {
	items := map[string]item{}
	for _, value := range values {
		items[show(value)] = item{shown: show(value)}
	}
	return fact{setting, items}
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func limit[T int64 | float64](value T) string {
	return either(value == 0, "no limit", fmt.Sprint(value))
}
