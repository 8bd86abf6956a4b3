package network

import "net/netip"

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
	for _, text := range ranges {
		if netip.MustParsePrefix(text).Contains(addr) {
			return true
		}
	}
	return false
}
