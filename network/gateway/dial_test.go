package gateway

import (
	"context"
	"net/netip"
	"testing"

	"foundry/network"
)

// fixedResolver answers from a table, and sends nothing.
type fixedResolver map[string]string

func (f fixedResolver) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr(f[host])}, nil
}

// Nothing is dialled here: resolve only says what may be.
func TestFakeAddressesPassOnlyWhereEveryNameGetsOne(t *testing.T) {
	for public, passes := range map[string]bool{"198.18.0.8": true, "192.0.2.1": false} {
		config := newRig(t, "web.test").config
		config.Resolver = fixedResolver{"web.test": "198.18.0.7", publicName: public}
		_, err := must(New(config)).upstream.resolve(t.Context(), network.Target{Host: "web.test", Port: 443})
		equal(t, err == nil, passes)
	}
}
