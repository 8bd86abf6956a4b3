package network

import (
	"net/netip"
	"strings"
	"testing"
)

func policyOf(t *testing.T, allow, deny string) *Policy {
	t.Helper()
	parse := func(list string) (rules []Rule) {
		for _, text := range strings.FieldsFunc(list, func(r rune) bool { return r == ';' }) {
			rule, err := ParseDeny(text)
			if err != nil {
				t.Fatal(err)
			}
			rules = append(rules, rule)
		}
		return rules
	}
	policy, err := NewPolicy(Limited, parse(allow), parse(deny), parse("mirror.test"))
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

func TestRulesHaveOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		" API.Example.COM. ":            "api.example.com",
		"*.Bücher.example:8443":         "*.xn--bcher-kva.example:8443",
		"post,get example.com/a/*/b/**": "GET,POST example.com/a/*/b",
		"192.0.2.9/24:5432":             "192.0.2.0/24:5432",
		"::ffff:192.0.2.1":              "192.0.2.1",
		"2001:DB8::/32":                 "[2001:db8::/32]",
		"[::1]:*":                       "[::1]:*",
		"group:github":                  "group:github",
		"*.me.github.io":                "*.me.github.io",
	} {
		if rule, err := ParseAllow(text); err != nil || rule.String() != want {
			t.Errorf("%q became %q, %v; want %q", text, rule, err, want)
		}
	}
}

func TestOddAndWideRulesAreRefused(t *testing.T) {
	for _, text := range []string{
		"", "*", "*:443", "*.com", "*.co.uk", "0.0.0.0/0", "::/0", "a.*.com", "*a.com", ".a.com", "a..com",
		"a.com..", "-a.com", "a\x00.com", "a%2e.com", "a b.com", "me@a.com", "https://a.com", "a.com:", "a.com:0",
		"a.com:080", "a.com:65536", "2130706433", "127.1", "0x7f.0.0.1", "127.0.0.01", "fe80::1%eth0", "[a.com]",
		"*.127.0.0.1", "a.com/../b", "a.com/a?b", "group:none",
		"*.github.io", "GET *.s3.amazonaws.com/a",
	} {
		if rule, err := ParseAllow(text); err == nil {
			t.Errorf("%q was read as %q", text, rule)
		}
	}
}

func TestConnect(t *testing.T) {
	for _, c := range []struct {
		allow, deny, target string
		want                Verdict
	}{
		{"", "", "a.test", Unlisted},
		{"a.test", "", "A.test.:80", Allowed},
		{"a.test", "", "a.test:22", Unlisted},
		{"a.test:22", "", "a.test", Unlisted},
		{"a.test:*", "", "a.test:22", Allowed},
		{"a.test", "", "b.a.test", Unlisted},
		{"*.a.test", "", "c.b.a.test", Allowed},
		{"*.a.test", "", "a.test", Unlisted},
		{"*.a.test", "", "ba.test", Unlisted},
		{"a.test:22", "a.test", "a.test:22", Denied},
		{"a.test", "*", "a.test", Denied},
		{"192.0.2.0/24", "", "[::ffff:192.0.2.7]", Allowed},
		{"192.0.2.0/24", "192.0.2.7", "192.0.2.7", Denied},
		{"localhost:3000", "", "127.0.0.1:3000", Allowed},
		{"localhost:3000", "", "localhost:3001", Unlisted},
		{"group:agents", "", "api.openai.com", Allowed},
		{"group:agents", "group:codex", "api.openai.com", Denied},
		{"group:registries", "", "mirror.test", Allowed},
	} {
		target, err := ParseTarget(c.target, 443)
		if got := policyOf(t, c.allow, c.deny).Connect(target); err != nil || got.Verdict != c.want {
			t.Errorf("%+v: got %+v, %v", c, got, err)
		}
	}
}

func TestAddressesThatAreNotPublicNeedARule(t *testing.T) {
	own := []netip.Addr{netip.MustParseAddr("203.0.113.5")}
	verdict := func(policy *Policy, host, addr string) Verdict {
		return policy.Address(Target{host, 443}, netip.MustParseAddr(addr), HostNetwork{Own: own}).Verdict
	}
	plain := policyOf(t, "a.test;group:registries;GET 10.0.0.1/a", "198.51.100.0/24")
	for _, addr := range []string{
		"127.0.0.1", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.0.1", "169.254.169.254", "100.64.0.1",
		"168.63.129.16", "224.0.0.1", "255.255.255.255", "::", "::1", "::ffff:127.0.0.1", "fe80::1", "fd00::1",
		"64:ff9b::a00:1", "2002:7f00:1::", "203.0.113.5",
	} {
		if got := verdict(plain, "a.test", addr); got != LocalAddress {
			t.Errorf("%s: got %s", addr, got)
		}
		if got := verdict(policyOf(t, "a.test;"+addr, ""), "a.test", addr); got != Allowed {
			t.Errorf("%s with a rule: got %s", addr, got)
		}
	}
	for addr, want := range map[string]Verdict{
		"192.0.2.1": Allowed, "2001:db8::1": Allowed, "10.0.0.2": Allowed,
		"198.51.100.1": Denied, "127.0.0.1": LocalAddress, "169.254.169.254": LocalAddress,
		"100.100.100.200": LocalAddress,
	} {
		if got := verdict(plain, "mirror.test", addr); got != want {
			t.Errorf("a registry at %s: got %s, want %s", addr, got, want)
		}
	}
}

func TestAVPNsFakeAddressesCountAsPublic(t *testing.T) {
	policy, tunnel := policyOf(t, "a.test", "198.19.0.0/24"), netip.MustParseAddr("198.18.0.1")
	for _, c := range []struct {
		addr string
		vpn  bool
		want Verdict
	}{
		{"198.18.0.7", true, Allowed}, {"::ffff:198.19.255.7", true, Allowed}, {"198.18.0.7", false, LocalAddress},
		{"198.18.0.1", true, LocalAddress}, {"10.0.0.1", true, LocalAddress}, {"198.19.0.7", true, Denied},
	} {
		host := HostNetwork{Own: []netip.Addr{tunnel}, FakeIPs: c.vpn}
		if got := policy.Address(Target{"a.test", 443}, netip.MustParseAddr(c.addr), host).Verdict; got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestARangeOpensNoMetadataService(t *testing.T) {
	for _, c := range []struct{ allow, service, neighbour string }{
		{"168.0.0.0/7", "169.254.169.254", "169.1.1.1"},
		{"168.0.0.0/7", "169.254.170.2", "169.1.1.1"},
		{"168.63.0.0/16", "168.63.129.16", "168.63.129.17"},
		{"100.64.0.0/10:*", "100.100.100.200", "100.100.100.201"},
		{"fc00::/7", "fd00:ec2::254", "fd00:1::1"},
		{"fc00::/7", "fd20:ce::254", "fd00:1::1"},
		{"64:ff9b::/96", "64:ff9b::a9fe:a9fe", "64:ff9b::a00:1"},
	} {
		reaches := func(allow, addr string) [2]bool {
			policy := policyOf(t, "a.test;"+allow, "")
			return [2]bool{
				policy.Connect(Target{addr, 80}).Allowed(),
				policy.Address(Target{"a.test", 80}, netip.MustParseAddr(addr), HostNetwork{}).Allowed(),
			}
		}
		if got := reaches(c.allow, c.service); got != [2]bool{} {
			t.Errorf("%s opens %s, by address and by name: %v", c.allow, c.service, got)
		}
		if both := [2]bool{true, true}; reaches(c.allow, c.neighbour) != both || reaches(c.service, c.service) != both {
			t.Errorf("%+v: the neighbour is closed, or the service although a rule names it", c)
		}
	}
}

func FuzzRuleReadsBackAsItself(f *testing.F) {
	for _, seed := range []string{
		"a.test", "GET,put *.ü.test:1/a/*", "[::1/128]:*/a", "192.0.2.1/32/b", "group:github",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if rule, err := ParseDeny(text); err == nil {
			if again, err := ParseDeny(rule.String()); again != rule {
				t.Errorf("%q became %q, then %q, %v", text, rule, again, err)
			}
		}
	})
}

func FuzzHostIsPlain(f *testing.F) {
	for _, seed := range []string{"A.test.", "ａ。test", "a\x00.test", "::ffff:1.2.3.4", "1.2.3.4."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if host, err := NormalizeHost(text); err == nil {
			again, err := NormalizeHost(host)
			if again != host || strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789-_.:") != "" {
				t.Errorf("%q became %q, then %q, %v", text, host, again, err)
			}
		}
	})
}
