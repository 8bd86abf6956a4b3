package sandbox

import (
	"context"
	"errors"
	"slices"

	"foundry/credentials"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/network"
	"foundry/network/gateway"
)

// Allow lets the sandbox reach what rule covers, and takes back a Deny of that
// very rule. It refuses a rule that could have no effect.
func (b *Sandbox) Allow(ctx context.Context, rule network.Rule) error {
	added, err := b.addedRules()
	if err != nil {
		return err
	}
	if err := b.checkEffect(rule, slices.DeleteFunc(added.Deny, rule.Equal)); err != nil {
		return err
	}
	return gatewayd.Allow(ctx, b.Path(), rule)
}

// Approve is Allow as the answer to a request of the sandbox's. It lifts no deny rule.
func (b *Sandbox) Approve(ctx context.Context, rule network.Rule) error {
	added, err := b.addedRules()
	if err != nil {
		return err
	}
	if err := b.checkEffect(rule, added.Deny); err != nil {
		return err
	}
	return gatewayd.Approve(ctx, b.Path(), rule)
}

// Deny keeps the sandbox from what rule covers, and closes its connections there.
func (b *Sandbox) Deny(ctx context.Context, rule network.Rule) error {
	if b.Damage != nil {
		return b.Damage
	}
	return gatewayd.Deny(ctx, b.Path(), rule)
}

// RemoveAllow takes back an Allow or an Approve.
func (b *Sandbox) RemoveAllow(ctx context.Context, rule network.Rule) error {
	return gatewayd.Remove(ctx, b.Path(), rule, func(r *gatewayd.Rules) *[]network.Rule { return &r.Allow })
}

// RemoveDeny takes back a Deny.
func (b *Sandbox) RemoveDeny(ctx context.Context, rule network.Rule) error {
	return gatewayd.Remove(ctx, b.Path(), rule, func(r *gatewayd.Rules) *[]network.Rule { return &r.Deny })
}

func (b *Sandbox) addedRules() (gatewayd.Rules, error) {
	if b.Damage != nil {
		return gatewayd.Rules{}, b.Damage
	}
	return gatewayd.ReadRules(b.Path())
}

func (b *Sandbox) checkEffect(rule network.Rule, denied []network.Rule) error {
	policy, err := b.Settings.Gateway.Policy(nil, denied)
	if err != nil {
		return err
	}
	obstacle, found := policy.Obstacle(rule)
	if !found {
		return nil
	}
	if obstacle.Verdict == network.OutsideMode {
		return fault.New(fault.Refused, "%s can't reach %s in the network mode %s", b.Name, rule, policy.Mode()).
			Hint("a sandbox keeps its mode: make another with --network limited")
	}
	refused := fault.New(fault.Refused, "%s is denied by the rule %q, and a deny beats an allow", rule, obstacle.Rule)
	if slices.ContainsFunc(denied, func(r network.Rule) bool { return r.String() == obstacle.Rule }) {
		return refused.Hint("`foundry deny %s '%s' --remove` takes that rule back", b.Name, obstacle.Rule)
	}
	return refused.Hint("the rule is from network.deny, and stays for this sandbox's life: remove it there, and make another")
}

// RefreshCredentials reads each credential from its source again. A running
// sandbox uses the new values at once, and a degraded one gets its gateway back.
// It also takes over the proxy, CA files and ssh agent that the caller has set.
func (b *Sandbox) RefreshCredentials(ctx context.Context) error {
	return b.Locked(ctx, func() error {
		if b.Damage != nil {
			return b.Damage
		}
		if err := b.renewHostEnv(ctx); err != nil {
			return err
		}
		if _, alive := gatewayd.Alive(b.Path()); !alive {
			condition, err := b.Condition(ctx)
			if err != nil {
				return err
			}
			if condition.Running {
				return b.start(ctx)
			}
		}
		secrets, err := credentials.Resolve(ctx, b.Settings.Gateway.Grants, b.manager.Getenv)
		if err != nil {
			return err
		}
		// One that is stopped reads them when it starts.
		if err := gatewayd.Refresh(ctx, b.Path(), secrets); !errors.Is(err, gatewayd.ErrNotRunning) {
			return err
		}
		return nil
	})
}

// Refusals lists what the gateway has refused, newest first, less what a rule has since settled.
func (b *Sandbox) Refusals(ctx context.Context) ([]gateway.Refusal, error) {
	added, err := b.addedRules()
	if err != nil {
		return nil, err
	}
	policy, err := b.Settings.Gateway.Policy(added.Allow, added.Deny)
	if err != nil {
		return nil, err
	}
	activity, err := gatewayd.ReadActivity(ctx, b.Path())
	return gateway.Unsettled(activity.Refusals, policy), err
}
