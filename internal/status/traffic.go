package status

import (
	"context"
	"slices"

	"foundry/internal/agents"
	"foundry/internal/gatewayd"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/network"
	"foundry/network/gateway"
)

// GatewayDetails is what a sandbox may reach, and what it has used. Its JSON is a contract.
type GatewayDetails struct {
	Allow      []network.Rule  `json:"allow"`
	Deny       []network.Rule  `json:"deny"`
	Ports      []gatewayd.Port `json:"ports"`
	Usage      gateway.Usage   `json:"usage"`
	MaxTokens  int64           `json:"max_tokens"`
	GitHubRepo string          `json:"github_repo"`
	AllowPR    bool            `json:"allow_pr"`
	SSHAgent   bool            `json:"ssh_agent"`
	// OwnLogins names the programs that have logged in inside, and so hold a real credential there.
	OwnLogins []string `json:"own_logins"`
}

// readGatewayDetails fills in all that it can, even if it fails.
func readGatewayDetails(ctx context.Context, box *record.Sandbox) (d GatewayDetails, err error) {
	s := box.Settings.Gateway
	added, err := gatewayd.ReadRules(box.Path())
	d = GatewayDetails{
		Allow: append([]network.Rule{}, slices.Concat(s.Allow, added.Allow)...),
		Deny:  append([]network.Rule{}, slices.Concat(s.Deny, added.Deny)...),
		Ports: []gatewayd.Port{}, MaxTokens: s.MaxTokens, GitHubRepo: s.GitHub.Repo, AllowPR: s.GitHub.AllowPR,
		SSHAgent: s.SSHAgent, OwnLogins: agents.OwnLogins(box.HomeDir()),
	}
	if err != nil {
		return d, err
	}
	if d.Ports, err = sandbox.Ports(box); err != nil {
		return d, err
	}
	activity, err := gatewayd.ReadActivity(ctx, box.Path())
	d.Usage = activity.Usage
	return d, err
}
