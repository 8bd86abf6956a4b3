package access

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"foundry/internal/audit"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/network"
	"foundry/network/gateway"
)

// Allow lets the sandbox reach what rule covers, and takes back a Deny of that very rule.
// It refuses a rule that could have no effect.
func Allow(ctx context.Context, box *record.Sandbox, rule network.Rule) error {
	return allow(ctx, box, rule, true)
}

// Approve is Allow as the answer to a request of the sandbox's. It lifts no deny rule.
func Approve(ctx context.Context, box *record.Sandbox, rule network.Rule) error {
	return allow(ctx, box, rule, false)
}

func allow(ctx context.Context, box *record.Sandbox, rule network.Rule, liftDeny bool) error {
	if _, err := network.ParseAllow(rule.String()); err != nil || box.Damage != nil {
		return cmp.Or(box.Damage, err)
	}
	return editRules(ctx, box, event("allow", rule), func(added *gatewayd.Rules) error {
		if added.Allow = append(without(added.Allow, rule), rule); liftDeny {
			added.Deny = without(added.Deny, rule)
		}
		return checkEffect(box, rule, added.Deny)
	})
}

// AllowOnce lets the requests that now wait for rule go on, and no later one.
func AllowOnce(ctx context.Context, box *record.Sandbox, rule network.Rule) error {
	if found, err := gatewayd.AllowHeld(ctx, box.Path(), rule); err != nil || !found {
		return cmp.Or[error](err, fault.New(fault.NotFound, "no request of %s waits for %s any more", box.Name, rule))
	}
	return audit.Append(box.Path(), event("allow once", rule))
}

// Deny keeps the sandbox from what rule covers, and closes its connections there.
func Deny(ctx context.Context, box *record.Sandbox, rule network.Rule) error {
	if _, err := network.ParseDeny(rule.String()); err != nil || box.Damage != nil {
		return cmp.Or(box.Damage, err)
	}
	return editRules(ctx, box, event("deny", rule), func(added *gatewayd.Rules) error {
		added.Allow, added.Deny = without(added.Allow, rule), append(without(added.Deny, rule), rule)
		return nil
	})
}

// RemoveAllow takes back an Allow or an Approve.
func RemoveAllow(ctx context.Context, box *record.Sandbox, rule network.Rule) error {
	edit := func(added *gatewayd.Rules) error { return remove(&added.Allow, rule) }
	return editRules(ctx, box, event("remove", rule), edit)
}

// RemoveDeny takes back a Deny.
func RemoveDeny(ctx context.Context, box *record.Sandbox, rule network.Rule) error {
	edit := func(added *gatewayd.Rules) error { return remove(&added.Deny, rule) }
	return editRules(ctx, box, event("remove", rule), edit)
}

// editRules also brings the change to a remote gateway that has no link.
func editRules(ctx context.Context, box *record.Sandbox, event audit.Event, edit func(*gatewayd.Rules) error) error {
	if err := gatewayd.EditRules(ctx, box.Path(), event, edit); err != nil {
		return err
	}
	if err := sandbox.Rejoin(ctx, box); err != nil {
		return fmt.Errorf("the change is stored, but is not in force yet: %w", err)
	}
	return nil
}

func remove(from *[]network.Rule, rule network.Rule) error {
	if !slices.Contains(*from, rule) {
		return fault.New(fault.NotFound, "no such rule as %q was added to this sandbox", rule).
			Hint("the rules that a sandbox was made with stay; `foundry deny` overrides an allow")
	}
	*from = without(*from, rule)
	return nil
}

func without(rules []network.Rule, rule network.Rule) []network.Rule {
	return slices.DeleteFunc(rules, rule.Equal)
}

func event(change string, rule network.Rule) audit.Event {
	return audit.Event{Kind: audit.Approval, Rule: rule.String(), Detail: change}
}

// checkEffect refuses an allow rule that the mode or a deny rule would defeat.
func checkEffect(box *record.Sandbox, rule network.Rule, denied []network.Rule) error {
	policy, err := box.Settings.Gateway.Policy(nil, denied)
	if err != nil {
		return err
	}
	obstacle, found := policy.Obstacle(rule)
	if !found {
		return plan.CheckRemoteRules(box, policy.Allowing(rule))
	}
	if obstacle.Verdict == network.OutsideMode {
		return fault.New(fault.Refused, "%s can't reach %s in the network mode %s", box.Name, rule, policy.Mode()).
			Hint("a sandbox keeps its mode until `foundry rebuild %s --network limited`", box.Name)
	}
	refused := fault.New(fault.Refused, "%s is denied by the rule %q, and a deny beats an allow", rule, obstacle.Rule)
	if slices.ContainsFunc(denied, func(r network.Rule) bool { return r.String() == obstacle.Rule }) {
		return refused.Hint("`foundry deny %s '%s' --remove` takes that rule back", box.Name, obstacle.Rule)
	}
	return refused.Hint("the rule is from network.deny: remove it there, and run `foundry rebuild %s`", box.Name)
}

// Blocked returns the allow rules that a sandbox's requests now wait for, and what its gateway has refused:
// newest first, less what a rule has since answered.
func Blocked(ctx context.Context, box *record.Sandbox) (held []string, refused []gateway.Refusal, err error) {
	if box.Damage != nil {
		return nil, nil, box.Damage
	}
	added, err := gatewayd.ReadRules(box.Path())
	if err != nil {
		return nil, nil, err
	}
	policy, err := box.Settings.Gateway.Policy(added.Allow, added.Deny)
	if err != nil {
		return nil, nil, err
	}
	if err := sandbox.Rejoin(ctx, box); err != nil {
		return nil, nil, err
	}
	activity, err := gatewayd.ReadActivity(ctx, box.Path())
	return activity.Waiting, gateway.Unanswered(activity.Refusals, policy), err
}
