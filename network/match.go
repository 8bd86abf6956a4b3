package network

import (
	"net/netip"
	"slices"
	"strings"
)

// Covers reports whether r, as an allow rule, covers some request to target.
func (r Rule) Covers(target Target) bool {
	if r.port == 0 && !r.anyPort && target.Port != 80 && target.Port != 443 {
		return false
	}
	// Whoever allows a range doesn't think of the service in it that hands out the host's cloud credentials.
	if r.addrs.IsValid() && !r.addrs.IsSingleIP() {
		if addr, err := netip.ParseAddr(target.Host); err == nil && isMetadata(addr) {
			return false
		}
	}
	return r.matchesHost(target)
}

// Permits reports whether r, as an allow rule, covers this request. The path is still escaped.
func (r Rule) Permits(target Target, method, escapedPath string) bool {
	return r.Covers(target) && r.hasMethod(method) && (r.path == "" || Within(r.path, escapedPath))
}

// forbids reports whether r, as a deny rule, covers any reading of this request.
func (r Rule) forbids(target Target, method, escapedPath string) bool {
	return r.matchesHost(target) && r.hasMethod(strings.ToUpper(method)) &&
		(r.path == "" || maybeWithin(r.path, escapedPath))
}

func (r Rule) limitsRequests() bool { return r.methods != "" || r.path != "" }

func (r Rule) hasMethod(method string) bool {
	return r.methods == "" || slices.Contains(strings.Split(r.methods, ","), method)
}

// blocks reports whether r, as a deny rule, covers every request to target.
func (r Rule) blocks(target Target) bool { return !r.limitsRequests() && r.matchesHost(target) }

// matchesHost compares the host, and the port if the rule has one.
func (r Rule) matchesHost(target Target) bool {
	if r.port != 0 && r.port != target.Port {
		return false
	}
	host := target.Host
	switch {
	case r.addrs.IsValid():
		if host == localhost {
			host = "127.0.0.1"
		}
		addr, err := netip.ParseAddr(host)
		return err == nil && r.addrs.Contains(addr)
	case r.name == localhost:
		return host == localhost || host == "127.0.0.1" || host == "::1"
	case strings.HasPrefix(r.name, "."):
		return strings.HasSuffix(host, r.name)
	}
	return r.name == "*" || r.name == host
}
