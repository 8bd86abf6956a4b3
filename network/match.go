package network

import (
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"
)

// Covers reports whether r, as an allow rule, covers some request to target.
func (r Rule) Covers(target Target) bool {
	if r.port == 0 && !r.anyPort && target.Port != 80 && target.Port != 443 {
		return false
	}
	return r.names(target)
}

// Permits reports whether r, as an allow rule, covers this request. The path
// is still escaped. One that a server might read as leading elsewhere is
// outside every path limit.
func (r Rule) Permits(target Target, method, escapedPath string) bool {
	if !r.Covers(target) || !r.hasMethod(method) {
		return false
	}
	if r.path == "" {
		return true
	}
	if slices.Contains(looseSegments(escapedPath), "..") {
		return false
	}
	segments := strings.Split(strings.TrimPrefix(escapedPath, "/"), "/")
	for i, segment := range segments {
		if plain, err := url.PathUnescape(segment); err == nil {
			segments[i] = plain
		}
	}
	return under(r.path, segments)
}

// forbids reports whether r, as a deny rule, covers any reading of this request.
func (r Rule) forbids(target Target, method, escapedPath string) bool {
	if !r.names(target) || !r.hasMethod(strings.ToUpper(method)) {
		return false
	}
	if r.path == "" {
		return true
	}
	pattern := strings.ToLower(r.path)
	loose := slices.DeleteFunc(looseSegments(escapedPath), func(s string) bool { return s == "." })
	return slices.Contains(loose, "..") || under(pattern, loose) ||
		under(pattern, strings.Split(strings.TrimPrefix(strings.ToLower(escapedPath), "/"), "/"))
}

// LoosePath returns a path as the most forgiving server reads it: decoded, in
// lower case and cleaned. It is for recognising what must be refused.
func LoosePath(escapedPath string) string {
	return path.Clean("/" + strings.Join(looseSegments(escapedPath), "/"))
}

func looseSegments(escapedPath string) []string {
	// A chain of servers may decode more than once.
	for range 3 {
		if plain, err := url.PathUnescape(escapedPath); err == nil {
			escapedPath = plain
		}
	}
	segments := strings.FieldsFunc(strings.ToLower(escapedPath), func(r rune) bool { return r == '/' || r == '\\' })
	for i, segment := range segments {
		segments[i], _, _ = strings.Cut(segment, ";")
	}
	return segments
}

func under(pattern string, segments []string) bool {
	wanted := strings.Split(pattern[1:], "/")
	return len(segments) >= len(wanted) && slices.EqualFunc(wanted, segments[:len(wanted)], func(want, got string) bool {
		return want == got || want == "*" && got != ""
	})
}

func (r Rule) limited() bool { return r.methods != "" || r.path != "" }

func (r Rule) hasMethod(method string) bool {
	return r.methods == "" || slices.Contains(strings.Split(r.methods, ","), method)
}

// names compares the host, and the port if the rule has one.
func (r Rule) names(target Target) bool {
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
