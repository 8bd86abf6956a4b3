package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

const (
	maxNameLength  = 253
	maxLabelLength = 63
	localhost      = "localhost"
)

// Target is a host and port in their one normal spelling.
type Target struct {
	// Host is a lower-case ASCII name with no trailing dot, or an address with no brackets.
	Host string
	Port uint16
}

// ParseTarget reads HOST[:PORT]. With a defaultPort of 0 the port is required.
func ParseTarget(text string, defaultPort uint16) (Target, error) {
	host, portText, hasPort := splitPort(text)
	host, err := NormalizeHost(host)
	if err != nil {
		return Target{}, err
	}
	if !hasPort && defaultPort != 0 {
		return Target{host, defaultPort}, nil
	}
	port, err := parsePort(portText)
	return Target{host, port}, err
}

func (t Target) String() string {
	return net.JoinHostPort(t.Host, strconv.Itoa(int(t.Port)))
}

// IsLoopback reports whether t spells out the host's loopback.
func (t Target) IsLoopback() bool {
	addr, err := netip.ParseAddr(t.Host)
	return t.Host == localhost || err == nil && addr.IsLoopback()
}

// NormalizeHost folds case, a trailing dot and international names. It refuses
// every spelling that a resolver might read differently from a rule.
func NormalizeHost(text string) (string, error) {
	if addr, err := netip.ParseAddr(text); err == nil {
		if addr.Zone() != "" {
			return "", errors.New("an address can't have a zone")
		}
		return addr.Unmap().String(), nil
	}
	if len(text) > 4*maxNameLength || !utf8.ValidString(text) {
		return "", errors.New("the host is not a valid name")
	}
	if strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		var err error
		if text, err = idna.Lookup.ToASCII(text); err != nil {
			return "", fmt.Errorf("the host is not a valid international name: %w", err)
		}
	}
	name := strings.ToLower(strings.TrimSuffix(text, "."))
	if name == "" || len(name) > maxNameLength {
		return "", fmt.Errorf("a host name has 1 to %d characters", maxNameLength)
	}
	return name, checkLabels(strings.Split(name, "."))
}

func checkLabels(labels []string) error {
	for _, label := range labels {
		if label == "" || len(label) > maxLabelLength || label[0] == '-' {
			return fmt.Errorf("each part of a host name has 1 to %d characters, and no dash first", maxLabelLength)
		}
		if odd := strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_"); odd != "" {
			return fmt.Errorf("a host name can't hold %q", odd[:1])
		}
	}
	// The C resolver reads 2130706433, 127.1 and 0x7f.0x1 as addresses.
	if last := labels[len(labels)-1]; strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x") {
		return errors.New("write an address in full, as four decimal numbers")
	}
	return nil
}

// splitPort also takes the brackets off an IPv6 address or range.
func splitPort(text string) (host, port string, hasPort bool) {
	if inner, ok := strings.CutPrefix(text, "["); ok {
		host, rest, closed := strings.Cut(inner, "]")
		port, hasPort = strings.CutPrefix(rest, ":")
		if closed && strings.Contains(host, ":") && (hasPort || rest == "") {
			return host, port, hasPort
		}
	}
	if strings.Count(text, ":") != 1 {
		return text, "", false
	}
	return strings.Cut(text, ":")
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || text[0] == '0' {
		return 0, fmt.Errorf("%q is not a port from 1 to 65535", text)
	}
	return uint16(port), nil
}
