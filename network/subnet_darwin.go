package network

import (
	"net"
	"net/netip"
	"syscall"

	"golang.org/x/net/route"
)

func routingTable() ([]netip.Prefix, error) {
	table, err := route.FetchRIB(syscall.AF_INET, route.RIBTypeRoute, 0)
	if err != nil {
		return nil, err
	}
	messages, err := route.ParseRIB(route.RIBTypeRoute, table)
	if err != nil {
		return nil, err
	}
	var routes []netip.Prefix
	for _, message := range messages {
		entry, ok := message.(*route.RouteMessage)
		if !ok || len(entry.Addrs) <= syscall.RTAX_NETMASK {
			continue
		}
		destination, ok := entry.Addrs[syscall.RTAX_DST].(*route.Inet4Addr)
		if !ok {
			continue
		}
		bits := 32
		if mask, ok := entry.Addrs[syscall.RTAX_NETMASK].(*route.Inet4Addr); ok {
			bits, _ = net.IPMask(mask.IP[:]).Size()
		}
		routes = append(routes, netip.PrefixFrom(netip.AddrFrom4(destination.IP), bits))
	}
	return routes, nil
}
