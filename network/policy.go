package network

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
)

// Verdict is the kind of a decision.
type Verdict string

// The verdicts. Only Unlisted can be changed by an approval.
const (
	Allowed  Verdict = "allowed"
	Unlisted Verdict = "unlisted"
	Denied   Verdict = "denied"
	// OutsideMode is a host that the sandbox's mode doesn't reach.
	OutsideMode Verdict = "outside_mode"
	// LocalAddress is an allowed name that leads to an address that no rule names.
	LocalAddress Verdict = "local_address"
)

// Decision is a verdict with its reason.
type Decision struct {
	Verdict Verdict
	// Rule is the rule that decided, if one did.
	Rule string
	// Inspect means that a rule limits methods or paths, so each request needs a decision of its own.
	Inspect bool
}

// Allowed reports whether the verdict is Allowed.
func (d Decision) Allowed() bool { return d.Verdict == Allowed }

// Policy is a mode and its rules. It never changes.
type Policy struct {
	mode        Mode
	allow, deny []Rule
}

// NewPolicy expands the groups, with registries for "group:registries".
func NewPolicy(mode Mode, allow, deny, registries []Rule) (*Policy, error) {
	if _, err := ParseMode(string(mode)); err != nil {
		return nil, err
	}
	allow, err := expand(allow, registries, "")
	if err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(allow, Rule.tooWide); at >= 0 {
		_, err := ParseSavedAllow(allow[at].text)
		return nil, err
	}
	deny, err = expand(deny, registries, "")
	return &Policy{mode, allow, deny}, err
}

// expand returns plain rules, each marked with the group that it came from.
func expand(rules, registries []Rule, from string) ([]Rule, error) {
	var plain []Rule
	for _, rule := range rules {
		if rule.group == "" {
			rule.group = from
			plain = append(plain, rule)
			continue
		}
		var members []Rule
		if rule.group == GroupRegistries {
			members = slices.Clone(registries)
		}
		for _, text := range groups[rule.group] {
			member, err := ParseAllow(text)
			if err != nil {
				return nil, err
			}
			members = append(members, member)
		}
		members, err := expand(members, nil, rule.group)
		if err != nil {
			return nil, err
		}
		plain = append(plain, members...)
	}
	return plain, nil
}

// Allowing returns p with one more allow rule, which is not a group.
func (p *Policy) Allowing(rule Rule) *Policy {
	return &Policy{p.mode, append(slices.Clip(p.allow), rule), p.deny}
}

// Mode returns the policy's mode.
func (p *Policy) Mode() Mode { return p.mode }

// Connect decides on a connection to target.
func (p *Policy) Connect(target Target) Decision {
	decision := p.decide(target,
		func(r Rule) bool { return r.blocks(target) },
		func(r Rule) bool { return r.Covers(target) })
	deniesSome := func(r Rule) bool { return r.limitsRequests() && r.matchesHost(target) }
	allowsAll := func(r Rule) bool { return !r.limitsRequests() && r.Covers(target) }
	decision.Inspect = slices.ContainsFunc(p.deny, deniesSome) || !slices.ContainsFunc(p.allow, allowsAll)
	return decision
}

// Request decides on one HTTP request.
func (p *Policy) Request(target Target, method, escapedPath string) Decision {
	return p.decide(target,
		func(r Rule) bool { return r.forbids(target, method, escapedPath) },
		func(r Rule) bool { return r.Permits(target, method, escapedPath) })
}

func (p *Policy) decide(target Target, denies, allows func(Rule) bool) Decision {
	if at := slices.IndexFunc(p.deny, denies); at >= 0 {
		return p.deny[at].decision(Denied)
	}
	if p.mode == None || p.mode == HostOnly && !target.IsLoopback() {
		return Decision{Verdict: OutsideMode}
	}
	if at := slices.IndexFunc(p.allow, allows); at >= 0 {
		return p.allow[at].decision(Allowed)
	}
	return Decision{Verdict: Unlisted}
}

func (r Rule) decision(verdict Verdict) Decision {
	if r.group != "" {
		return Decision{Verdict: verdict, Rule: groupPrefix + r.group}
	}
	return Decision{Verdict: verdict, Rule: r.text}
}

// HostNetwork is what Address needs to know of the host.
type HostNetwork struct {
	Own []netip.Addr
	// FakeIPs says that its resolver answers public names with addresses for which IsFakeIP holds.
	FakeIPs bool
}

// Address decides whether an allowed target may be dialled at addr. An address
// that is not public, or is one of the host's own, must be named by a rule.
// A package registry may also be on a private network, as company mirrors are.
func (p *Policy) Address(target Target, addr netip.Addr, host HostNetwork) Decision {
	addr = addr.Unmap().WithZone("")
	at := Target{addr.String(), target.Port}
	if i := slices.IndexFunc(p.deny, func(r Rule) bool { return r.blocks(at) }); i >= 0 {
		return p.deny[i].decision(Denied)
	}
	if (isPublic(addr) || host.FakeIPs && IsFakeIP(addr)) && !slices.Contains(host.Own, addr) {
		return Decision{Verdict: Allowed}
	}
	for _, rule := range p.allow {
		named := rule.Covers(at) && (!rule.limitsRequests() || rule.Covers(target))
		mirror := rule.group == GroupRegistries && rule.Covers(target) && isPrivate(addr)
		if named || mirror {
			return rule.decision(Allowed)
		}
	}
	return Decision{Verdict: LocalAddress}
}

// Ports lists the ports of a host that the rules name and allow.
func (p *Policy) Ports(host string) []uint16 {
	ports := []uint16{80, 443}
	for _, rule := range p.allow {
		if rule.port != 0 && !slices.Contains(ports, rule.port) {
			ports = append(ports, rule.port)
		}
	}
	return slices.DeleteFunc(ports, func(port uint16) bool { return !p.Connect(Target{host, port}).Allowed() })
}

// HostPorts lists the allowed ports of the host's loopback that a rule spells out.
func (p *Policy) HostPorts() []Target {
	var targets []Target
	for _, rule := range p.allow {
		target := Target{rule.name, rule.port}
		if rule.addrs.IsSingleIP() {
			target.Host = rule.addrs.Addr().String()
		}
		if rule.port != 0 && target.IsLoopback() && p.Connect(target).Allowed() {
			targets = append(targets, target)
		}
	}
	return targets
}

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
