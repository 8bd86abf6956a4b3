package network

import (
	"cmp"
	"strings"
)

// Obstacle returns what would keep an allow rule from having any effect: a deny
// rule that covers its host, or the mode.
func (p *Policy) Obstacle(rule Rule) (decision Decision, found bool) {
	target := Target{rule.name, cmp.Or(rule.port, 443)}
	switch {
	case rule.group != "":
		return Decision{Verdict: OutsideMode}, p.mode != Limited
	case rule.addrs.IsValid() && !rule.addrs.IsSingleIP():
		return Decision{Verdict: OutsideMode}, p.mode == None
	case rule.addrs.IsValid():
		target.Host = rule.addrs.Addr().String()
	case strings.HasPrefix(rule.name, "."):
		// No rule can name this label, so only one for the whole domain covers it.
		target.Host = "*" + rule.name
	}
	decision = p.Connect(target)
	if decision.Verdict == Denied && rule.port == 0 {
		decision = p.Connect(Target{target.Host, 80})
	}
	return decision, decision.Verdict == Denied || decision.Verdict == OutsideMode
}
