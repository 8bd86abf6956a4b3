package access

import (
	"context"
	"slices"

	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/record"
	"foundry/network"
	"foundry/network/gateway"
)

// Allow lets the sandbox reach what rule covers, and takes back a Deny of that
// very rule. It refuses a rule that could have no effect.
func Allow(ctx context.Context, box *record.Sandbox, rule network.Rule) error {
	added, err := addedRules(box)
	if err != nil {
		return err
	}
	if err := checkEffect(box, rule, slices.DeleteFunc(added.Deny, rule.Equal)); err != nil {
		return err
	}
	return gatewayd.Allow(ctx, box.Path(), rule)
}

// Approve is Allow as the answer to a request of the sandbox's. It lifts no deny rule.
func Approve(ctx context.Context, box *record.Sandbox, rule network.Rule) error {
	added, err := addedRules(box)
	if err != nil {
		return err
	}
	if err := checkEffect(box, rule, added.Deny); err != nil {
		return err
	}
	return gatewayd.Approve(ctx, box.Path(), rule)
}

// Deny keeps the sandbox from what rule covers, and closes its connections there.
func Deny(ctx context.Context, box *record.Sandbox, rule network.Rule) error {
	if box.Damage != nil {
		return box.Damage
	}
	return gatewayd.Deny(ctx, box.Path(), rule)
}

// RemoveAllow takes back an Allow or an Approve.
func RemoveAllow(ctx context.Context, box *record.Sandbox, rule network.Rule) error {
	return gatewayd.Remove(ctx, box.Path(), rule, func(r *gatewayd.Rules) *[]network.Rule { return &r.Allow })
}

// RemoveDeny takes back a Deny.
func RemoveDeny(ctx context.Context, box *record.Sandbox, rule network.Rule) error {
	return gatewayd.Remove(ctx, box.Path(), rule, func(r *gatewayd.Rules) *[]network.Rule { return &r.Deny })
}

func addedRules(box *record.Sandbox) (gatewayd.Rules, error) {
	if box.Damage != nil {
		return gatewayd.Rules{}, box.Damage
	}
	return gatewayd.ReadRules(box.Path())
}

func checkEffect(box *record.Sandbox, rule network.Rule, denied []network.Rule) error {
	policy, err := box.Settings.Gateway.Policy(nil, denied)
	if err != nil {
		return err
	}
	obstacle, found := policy.Obstacle(rule)
	if !found {
		return nil
	}
	if obstacle.Verdict == network.OutsideMode {
		return fault.New(fault.Refused, "%s can't reach %s in the network mode %s", box.Name, rule, policy.Mode()).
			Hint("a sandbox keeps its mode: make another with --network limited")
	}
	refused := fault.New(fault.Refused, "%s is denied by the rule %q, and a deny beats an allow", rule, obstacle.Rule)
	if slices.ContainsFunc(denied, func(r network.Rule) bool { return r.String() == obstacle.Rule }) {
		return refused.Hint("`foundry deny %s '%s' --remove` takes that rule back", box.Name, obstacle.Rule)
	}
	return refused.Hint("the rule is from network.deny, and stays for this sandbox's life: remove it there, and make another")
}

// Refusals lists what the gateway has refused, newest first, less what a rule has since settled.
func Refusals(ctx context.Context, box *record.Sandbox) ([]gateway.Refusal, error) {
	added, err := addedRules(box)
	if err != nil {
		return nil, err
	}
	policy, err := box.Settings.Gateway.Policy(added.Allow, added.Deny)
	if err != nil {
		return nil, err
	}
	activity, err := gatewayd.ReadActivity(ctx, box.Path())
	return gateway.Unanswered(activity.Refusals, policy), err
}
