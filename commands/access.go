package commands

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"

	"foundry/internal/record"
	"foundry/internal/status"
	"foundry/internal/terminal"
	"foundry/network"
)

func parseTokens(value string) (int64, error) {
	digits, scale := strings.NewReplacer(",", "", "_", "").Replace(strings.ToLower(value)), 1.0
	if rest, ok := strings.CutSuffix(digits, "k"); ok {
		digits, scale = rest, 1e3
	} else if rest, ok := strings.CutSuffix(digits, "m"); ok {
		digits, scale = rest, 1e6
	}
	number, err := strconv.ParseFloat(digits, 64)
	if number *= scale; err != nil || number != 0 && !(number >= 1 && number <= 1e15) {
		return 0, fmt.Errorf("%q is not a number of tokens, such as 500000, 500k or 2m", value)
	}
	return int64(math.Round(number)), nil
}

// networkCell is a sandbox's mode, marked if it holds real credentials.
func networkCell(info record.Info) string {
	if info.CredentialsExposed {
		return string(info.NetworkMode) + " (not isolated)"
	}
	return string(info.NetworkMode)
}

func gatewayFields(details status.Details) []terminal.Field {
	g := details.Gateway
	if g == nil {
		return nil
	}
	var ports []string
	for _, port := range g.Ports {
		ports = append(ports, strings.TrimSpace(fmt.Sprintf("127.0.0.1:%d to %d %s", port.Host, port.Sandbox, port.Error)))
	}
	traffic := fmt.Sprintf("%s, %d refused, %s sent, %s received", plural(int(g.Usage.Requests), "request"), g.Usage.Refusals,
		units.HumanSize(float64(g.Usage.BytesSent)), units.HumanSize(float64(g.Usage.BytesReceived)))
	if g.Usage.Answers > 0 {
		traffic += fmt.Sprintf(", mean latency %s", g.Usage.MeanLatency().Round(100*time.Microsecond))
	}
	fields := []terminal.Field{{"allowed", joinRules(g.Allow)}, {"denied", joinRules(g.Deny)}, {"ports", strings.Join(ports, ", ")}, {"traffic", traffic}}
	add := func(when bool, name, format string, args ...any) {
		if when {
			fields = append(fields, terminal.Field{name, fmt.Sprintf(format, args...)})
		}
	}
	add(g.MaxTokens > 0, "tokens", "%d of %d", g.Usage.Tokens, g.MaxTokens)
	add(g.MaxTokens == 0 && g.Usage.Tokens > 0, "tokens", "%d", g.Usage.Tokens)
	add(g.AllowPR && g.GitHubRepo != "", "github", "may create and edit pull requests in %s", g.GitHubRepo)
	add(g.SSHAgent, "ssh agent", "relayed; ssh bypasses the push policy")
	add(details.CredentialsExposed, "warning", "credentials are not isolated: programs inside hold the real values")
	add(len(g.OwnLogins) > 0, "warning", "this sandbox holds a login of its own, which every program inside can read: %s", strings.Join(g.OwnLogins, ", "))
	return fields
}

func joinRules(rules []network.Rule) string {
	texts := make([]string, len(rules))
	for i, rule := range rules {
		texts[i] = rule.String()
	}
	return strings.Join(distinct(texts), ", ")
}
