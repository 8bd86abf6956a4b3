package network

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"

	"foundry/internal/fault"
)

// SubnetBits is the prefix length of a sandbox's subnet.
const SubnetBits = 27

// CodePoolFull is the code of a pool with no free subnet.
const CodePoolFull fault.Code = "subnet_pool_full"

// FreeSubnet returns the first subnet of an IPv4 pool that overlaps nothing in taken.
func FreeSubnet(pool netip.Prefix, taken []netip.Prefix) (netip.Prefix, error) {
	first := pool.Masked().Addr().As4()
	start := uint64(binary.BigEndian.Uint32(first[:]))
	end := start + 1<<(32-pool.Bits())
	for at := start; at < end; at += 1 << (32 - SubnetBits) {
		var address [4]byte
		binary.BigEndian.PutUint32(address[:], uint32(at))
		subnet := netip.PrefixFrom(netip.AddrFrom4(address), SubnetBits)
		if !slices.ContainsFunc(taken, subnet.Overlaps) {
			return subnet, nil
		}
	}
	cause := "sandboxes, other Docker networks or routes of this machine use all of it"
	isWider := func(p netip.Prefix) bool { return p.Overlaps(pool) && p.Bits() < SubnetBits }
	if i := slices.IndexFunc(taken, isWider); i >= 0 {
		cause = fmt.Sprintf("a network or route to %s overlaps it", taken[i])
	}
	return netip.Prefix{}, fault.New(CodePoolFull, "the pool %s has no free subnet: %s", pool, cause).
		Hint("destroy some sandboxes, or choose another range with `foundry config set network.pool CIDR`")
}

// HostRoutes lists the IPv4 networks that this machine has a route to, less
// default routes and the halves of one that VPNs install.
func HostRoutes() ([]netip.Prefix, error) {
	const widest = 8
	routes, err := routingTable()
	if err != nil {
		return nil, fmt.Errorf("read the routing table: %w", err)
	}
	return slices.DeleteFunc(routes, func(p netip.Prefix) bool { return p.Bits() < widest }), nil
}
