package network

import "net/netip"

// isPublic reports whether addr is an ordinary address of the internet.
func isPublic(addr netip.Addr) bool {
	if inRanges(addr, "64:ff9b::/96") {
		// NAT64 leads to the IPv4 address in the last four bytes.
		bytes := addr.As16()
		return isPublic(netip.AddrFrom4([4]byte(bytes[12:])))
	}
	if addr.Is6() {
		// Teredo and 6to4 carry IPv4 addresses too.
		return inRanges(addr, "2000::/3") && !inRanges(addr, "2001::/32", "2002::/16")
	}
	return addr.IsGlobalUnicast() && !isPrivate(addr) && !isMetadata(addr) &&
		!inRanges(addr, "0.0.0.0/8", "192.0.0.0/24", "240.0.0.0/4")
}

// isPrivate reports whether addr belongs to a company's or a VPN's network.
func isPrivate(addr netip.Addr) bool {
	return (addr.IsPrivate() || inRanges(addr, "100.64.0.0/10", "198.18.0.0/15")) && !isMetadata(addr)
}

// isMetadata knows the clouds' metadata services that are not link-local.
func isMetadata(addr netip.Addr) bool {
	return inRanges(addr, "100.100.100.200/32", "168.63.129.16/32", "fd00:ec2::/32")
}

func inRanges(addr netip.Addr, ranges ...string) bool {
	for _, text := range ranges {
		if netip.MustParsePrefix(text).Contains(addr) {
			return true
		}
	}
	return false
}
