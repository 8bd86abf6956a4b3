package network

import (
	"net/netip"
	"strings"
	"testing"

	"foundry/internal/fault"
)

func TestFreeSubnet(t *testing.T) {
	for _, c := range []struct{ pool, taken, want string }{
		{"10.213.0.0/16", "", "10.213.0.0/27"},
		{"10.213.0.0/16", "10.213.0.0/27 10.213.0.64/27", "10.213.0.32/27"},
		{"10.213.0.0/16", "10.213.0.0/24 10.213.1.5/32 fd00::/8", "10.213.1.32/27"},
		{"10.213.0.0/16", "10.0.0.0/8", ""},
		{"255.255.255.224/27", "255.255.255.255/32", ""},
	} {
		var taken []netip.Prefix
		for text := range strings.FieldsSeq(c.taken) {
			taken = append(taken, netip.MustParsePrefix(text))
		}
		got, err := FreeSubnet(netip.MustParsePrefix(c.pool), taken)
		if c.want == "" && fault.CodeOf(err) != CodePoolFull || c.want != "" && got.String() != c.want {
			t.Errorf("%s less %s: got %s, %v; want %q", c.pool, c.taken, got, err, c.want)
		}
	}
}
