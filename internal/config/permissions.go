package config

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"foundry/internal/cmdrule"
	"foundry/internal/fault"
	"foundry/network"
)

// Permissions are rules for hosts, files and commands in Claude Code's syntax.
type Permissions struct {
	Allow AllowPermissions `yaml:"allow" scope:"widens"`
	Ask   []Permission     `yaml:"ask" scope:"free"`
	Deny  []Permission     `yaml:"deny" scope:"free"`
}

// AllowPermissions are permissions whose hosts network.ParseSavedAllow accepts.
type AllowPermissions []Permission

// Validate refuses a permission for the whole internet.
func (g AllowPermissions) Validate() error { return AllowRules(hostsOf(g)).Validate() }

type permissionKind int

const (
	fetches permissionKind = iota + 1
	readsFiles
	writesFiles
	runsCommands
)

// Permission is Tool or Tool(argument).
type Permission struct {
	text, argument string
	kind           permissionKind
	host           network.Rule
	command        cmdrule.Rule
	// folder is the package at which its relative paths start, or "".
	folder string
}

// MarshalText returns the permission as it was written.
func (p Permission) MarshalText() ([]byte, error) { return []byte(p.text), nil }

func (p Permission) String() string { return p.text }

// UnmarshalText reads a permission.
func (p *Permission) UnmarshalText(data []byte) (err error) {
	text := strings.TrimSpace(string(data))
	tool, rest, opened := strings.Cut(text, "(")
	argument, closed := strings.CutSuffix(rest, ")")
	*p = Permission{text: text, argument: strings.TrimSpace(argument)}
	if opened != closed {
		return fmt.Errorf("%q lacks its closing bracket", text)
	}
	switch tool {
	case "WebFetch":
		domain, ok := strings.CutPrefix(p.argument, "domain:")
		if !opened {
			domain = "*"
		} else if !ok {
			return fmt.Errorf("%q is not spelled like WebFetch(domain:example.com)", text)
		}
		p.kind = fetches
		p.host, err = network.ParseDeny(domain)
	case "Read", "Edit", "Write":
		if p.kind = writesFiles; tool == "Read" {
			p.kind = readsFiles
		}
		if !opened {
			p.argument = "."
		}
		err = Paths{p.argument}.Validate()
	case "Bash":
		p.kind = runsCommands
		p.command, err = cmdrule.FromPermission(p.argument, "")
	default:
		err = fmt.Errorf("%q is not a permission of WebFetch, Read, Edit, Write or Bash, such as Read(~/.ssh)", text)
	}
	return err
}

// paths turns a permission on files into filesystem's paths. Claude Code reads
// "//x" from the root, "/x" from the project, and a bare name at any depth. A
// denial covers each reading, and a grant only the plainest.
func (p Permission) paths(denies bool) []string {
	paths := p.readings(denies)
	for i := range paths {
		paths[i] = globBelow(p.folder, paths[i])
	}
	return paths
}

func (p Permission) readings(denies bool) []string {
	switch path := p.argument; {
	case p.kind != readsFiles && p.kind != writesFiles:
		return nil
	case strings.HasPrefix(path, "//"):
		return []string{path[1:]}
	case denies && strings.HasPrefix(path, "/"):
		return []string{path, "." + path}
	case denies && !strings.Contains(path, "/") && !slices.Contains([]string{".", "..", "~", "**"}, path):
		return []string{path, "**/" + path}
	default:
		return []string{path}
	}
}

func hostsOf(permissions []Permission) (rules []network.Rule) {
	for _, p := range permissions {
		if p.kind == fetches {
			rules = append(rules, p.host)
		}
	}
	return rules
}

// addHosts makes the permissions on hosts count wherever network does. One
// under ask adds nothing, since a person can be asked about any unlisted host.
func (p Permissions) addHosts(to *Network) {
	to.Allow, to.Deny = append(to.Allow, hostsOf(p.Allow)...), append(to.Deny, hostsOf(p.Deny)...)
}

func (p Permissions) commandRules() (rules []cmdrule.Rule) {
	add := func(permissions []Permission, decision cmdrule.Decision) {
		for _, permission := range permissions {
			if rule := permission.command; permission.kind == runsCommands {
				rule.Decision, rule.Reason = decision, "the permission "+permission.text
				rules = append(rules, rule)
			}
		}
	}
	add(p.Allow, cmdrule.Allow)
	add(p.Ask, cmdrule.Prompt)
	add(p.Deny, cmdrule.Forbid)
	return rules
}

// Approval holds the settings of approvals.
type Approval struct {
	Policy string `yaml:"policy" scope:"user" enum:"never,on-failure,on-request,untrusted" default:"never"`

	Unconfined cmdrule.Decision `yaml:"unconfined" scope:"order" enum:"prompt,forbid" default:"prompt"`
	Unjudged   cmdrule.Decision `yaml:"unjudged" scope:"tighten" enum:"allow,prompt,forbid" default:"prompt"`
}

// Commands are rules for commands.
type Commands []cmdrule.Rule

func (c Commands) widens() bool { return c[0].Decision == cmdrule.Allow }

// AddCommand appends a rule to commands, unless it is there already.
func (e Editor) AddCommand(ctx context.Context, rule cmdrule.Rule) error {
	k, err := findKey("commands")
	if err != nil {
		return err
	}
	item := &yaml.Node{}
	if err := item.Encode(rule); err != nil {
		return err
	}
	item.Style = yaml.FlowStyle
	return e.change(ctx, k, &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{item}})
}

// CommandRules are the rules for commands from every key that can hold one.
func (c Config) CommandRules() []cmdrule.Rule {
	return slices.Concat([]cmdrule.Rule(c.Commands), c.Permissions.commandRules())
}

// MCP holds the settings of the MCP server.
type MCP struct {
	Tools ToolPolicies `yaml:"tools" scope:"user" enum:"allow,prompt,deny"`
}

// ToolPolicy says what happens when a client calls a tool.
type ToolPolicy string

// The policies of a tool.
const (
	ToolAllow  ToolPolicy = "allow"
	ToolPrompt ToolPolicy = "prompt"
	ToolDeny   ToolPolicy = "deny"
)

// ToolPolicies maps a tool's name to its policy.
type ToolPolicies map[string]ToolPolicy

var toolNames = []string{
	"create", "list", "exec", "read_file", "write_file", "diff", "checkpoint", "destroy",
	"send", "peek", "wait", "update", "edit_file", "list_files", "rewind", "ports",
	"start_job", "read_job", "kill_job", "list_jobs",
}

// Validate checks the names, so that a typo doesn't leave a tool allowed.
func (t ToolPolicies) Validate() error {
	for name := range t {
		if !slices.Contains(toolNames, name) {
			return fault.New(fault.Config, "%q is not a tool", name).Hint("%s", suggest(name, toolNames))
		}
	}
	return nil
}
