package network

import (
	"net/netip"
	"syscall"
)

// routingTable reads every table, since VPNs keep their routes outside the main one.
func routingTable() ([]netip.Prefix, error) {
	table, err := syscall.NetlinkRIB(syscall.RTM_GETROUTE, syscall.AF_INET)
	if err != nil {
		return nil, err
	}
	messages, err := syscall.ParseNetlinkMessage(table)
	if err != nil {
		return nil, err
	}
	var routes []netip.Prefix
	for _, message := range messages {
		if message.Header.Type != syscall.RTM_NEWROUTE {
			continue
		}
		attributes, err := syscall.ParseNetlinkRouteAttr(&message)
		if err != nil {
			return nil, err
		}
		for _, attribute := range attributes {
			if address, ok := netip.AddrFromSlice(attribute.Value); ok && attribute.Attr.Type == syscall.RTA_DST {
				// The second byte of struct rtmsg is the destination's prefix length.
				routes = append(routes, netip.PrefixFrom(address, int(message.Data[1])))
			}
		}
	}
	return routes, nil
}
