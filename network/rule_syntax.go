package network

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

func parseRule(text string) (Rule, error) {
	if group, ok := strings.CutPrefix(text, groupPrefix); ok {
		if _, known := groups[group]; !known {
			return Rule{}, fmt.Errorf("the groups are %s", strings.Join(slices.Sorted(maps.Keys(groups)), ", "))
		}
		return Rule{text: text, group: group}, nil
	}
	if strings.Contains(text, "://") {
		return Rule{}, errors.New("leave out the scheme")
	}
	var rule Rule
	if methods, rest, ok := strings.Cut(text, " "); ok {
		if err := rule.setMethods(methods); err != nil {
			return Rule{}, err
		}
		text = strings.TrimLeft(rest, " ")
	}
	hostPort, path := splitPath(text)
	host, port, hasPort := splitPort(hostPort)
	host, err := rule.setHost(host)
	if err != nil {
		return Rule{}, err
	}
	if rule.anyPort = port == "*"; hasPort && !rule.anyPort {
		if rule.port, err = parsePort(port); err != nil {
			return Rule{}, err
		}
	}
	if err := rule.setPath(path); err != nil {
		return Rule{}, err
	}
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	if hasPort {
		host += ":" + port
	}
	rule.text = strings.TrimSpace(rule.methods + " " + host + rule.path)
	return rule, nil
}

// splitPath cuts at the first slash that is not a CIDR range's own.
func splitPath(text string) (hostPort, path string) {
	start := 0
	if strings.HasPrefix(text, "[") {
		start = max(0, strings.Index(text, "]"))
	} else if host, rest, _ := strings.Cut(text, "/"); rest != "" && rest[0] >= '0' && rest[0] <= '9' {
		if _, err := netip.ParseAddr(host); err == nil {
			start = len(host) + 1
		}
	}
	if at := strings.Index(text[start:], "/"); at >= 0 {
		return text[:start+at], text[start+at:]
	}
	return text, ""
}

func (r *Rule) setMethods(text string) error {
	known := []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
	methods := strings.Split(strings.ToUpper(text), ",")
	for _, method := range methods {
		if !slices.Contains(known, method) {
			return fmt.Errorf("%q is not one of the methods %s", method, strings.Join(known, ", "))
		}
	}
	slices.Sort(methods)
	r.methods = strings.Join(slices.Compact(methods), ",")
	return nil
}

// setHost returns the host's normal spelling.
func (r *Rule) setHost(text string) (string, error) {
	if text == "*" {
		r.name = text
		return text, nil
	}
	if strings.Contains(text, "/") {
		addrs, err := netip.ParsePrefix(text)
		if err != nil || addrs.Addr().Is4In6() {
			return "", fmt.Errorf("%q is not a CIDR range", text)
		}
		r.addrs = addrs.Masked()
		return r.addrs.String(), nil
	}
	text, wild := strings.CutPrefix(text, "*.")
	host, err := NormalizeHost(text)
	if err != nil {
		return "", err
	}
	addr, err := netip.ParseAddr(host)
	switch isAddr := err == nil; {
	case isAddr && wild:
		return "", errors.New("an address takes no wildcard")
	case isAddr:
		r.addrs = netip.PrefixFrom(addr, addr.BitLen())
	case wild:
		r.name = "." + host
		return "*." + host, nil
	default:
		r.name = host
	}
	return host, nil
}

func (r *Rule) setPath(path string) error {
	for trimmed := ""; trimmed != path; {
		trimmed = path
		path = strings.TrimSuffix(strings.TrimSuffix(path, "/"), "/**")
	}
	if path == "" {
		return nil
	}
	plain := regexp.MustCompile(`^(\*|[\w.~@:+=,-]+)$`)
	for segment := range strings.SplitSeq(path[1:], "/") {
		if segment == "." || segment == ".." || !plain.MatchString(segment) {
			return fmt.Errorf("the path segment %q is neither plain text nor a lone *", segment)
		}
	}
	// After a bare address, "/24" would read back as a range.
	if r.addrs.IsValid() && r.port == 0 && !r.anyPort && path[1] >= '0' && path[1] <= '9' {
		return errors.New("give the address a port before a path that starts with a digit")
	}
	r.path = path
	return nil
}
