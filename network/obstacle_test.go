package network

import "testing"

func TestObstaclesToAnAllowRule(t *testing.T) {
	parse := func(text string) Rule {
		rule, err := ParseDeny(text)
		if err != nil {
			t.Fatal(err)
		}
		return rule
	}
	for _, c := range []struct {
		mode        Mode
		deny, allow string
		found       bool
	}{
		{Limited, "*.a.test", "b.a.test", true},
		{Limited, "*.a.test", "*.b.a.test", true},
		{Limited, "b.a.test", "*.a.test", false},
		{Limited, "a.test:443", "a.test", false},
		{Limited, "POST a.test", "a.test", false},
		{Limited, "192.0.2.0", "192.0.2.0/24", false},
		{Limited, "192.0.2.0/24", "192.0.2.1", true},
		{HostOnly, "b.test", "a.test", true},
		{HostOnly, "b.test", "localhost:3000", false},
		{None, "b.test", "group:github", true},
	} {
		policy, err := NewPolicy(c.mode, nil, []Rule{parse(c.deny)}, nil)
		if err != nil {
			t.Fatal(err)
		}
		if _, found := policy.Obstacle(parse(c.allow)); found != c.found {
			t.Errorf("%+v: found %v", c, found)
		}
	}
}
