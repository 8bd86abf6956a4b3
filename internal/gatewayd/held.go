package gatewayd

import (
	"context"
	"encoding/json"

	"foundry/network"
)

// WatchHeld makes requests to unlisted hosts wait, for up to gateway.HoldTimeout. It calls show with the allow
// rules that they wait for, at once and after each change. It returns nil when ctx or the gateway ends, or none runs.
func WatchHeld(ctx context.Context, dir string, show func(rules []string)) error {
	body, err := post(ctx, dir, "watch", struct{}{})
	if err != nil {
		return unlessNotRunning(err)
	}
	defer body.Close()
	decoder := json.NewDecoder(body)
	for rules := []string(nil); decoder.Decode(&rules) == nil; rules = nil {
		show(rules)
	}
	return nil
}

// AllowHeld lets the requests that now wait for rule go on, and reports whether there were any. It stores nothing.
func AllowHeld(ctx context.Context, dir string, rule network.Rule) (bool, error) {
	found, err := call[bool](ctx, dir, "allow-once", rule)
	return found, unlessNotRunning(err)
}

// RefuseHeld refuses the requests that now wait for rule. It stores nothing.
func RefuseHeld(ctx context.Context, dir, rule string) error {
	return tellIfRunning(ctx, dir, "dismiss", rule)
}
