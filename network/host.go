package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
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

// isPublic reports whether addr is an ordinary address of the internet.
func isPublic(addr netip.Addr) bool {
	addr = behindNAT64(addr)
	if addr.Is6() {
		// Teredo and 6to4 carry IPv4 addresses too.
		return inRanges(addr, "2000::/3") && !inRanges(addr, "2001::/32", "2002::/16")
	}
	return addr.IsGlobalUnicast() && !isPrivate(addr) && !isMetadata(addr) &&
		!inRanges(addr, "0.0.0.0/8", "192.0.0.0/24", "240.0.0.0/4")
}

// isPrivate reports whether addr belongs to a company's or a VPN's network.
func isPrivate(addr netip.Addr) bool {
	return (addr.IsPrivate() || inRanges(addr, "100.64.0.0/10") || IsFakeIP(addr)) && !isMetadata(addr)
}

// isMetadata knows where clouds keep their metadata services. They use several link-local addresses.
func isMetadata(addr netip.Addr) bool {
	return inRanges(behindNAT64(addr), "169.254.0.0/16", "100.100.100.200/32", "168.63.129.16/32", "192.0.0.192/32",
		"fd00:ec2::/32", "fd20:ce::254/128")
}

// IsFakeIP reports whether addr is of the range from which some VPNs answer every name. They connect by the name.
func IsFakeIP(addr netip.Addr) bool { return inRanges(addr.Unmap(), "198.18.0.0/15") }

// behindNAT64 returns the IPv4 address that a NAT64 address leads to, and any other as it is.
func behindNAT64(addr netip.Addr) netip.Addr {
	if !inRanges(addr, "64:ff9b::/96") {
		return addr
	}
	bytes := addr.As16()
	return netip.AddrFrom4([4]byte(bytes[12:]))
}

func inRanges(addr netip.Addr, ranges ...string) bool {
	return slices.ContainsFunc(ranges, func(text string) bool { return netip.MustParsePrefix(text).Contains(addr) })
}
