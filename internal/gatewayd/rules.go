package gatewayd

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"foundry/internal/audit"
	"foundry/internal/fault"
	"foundry/network"
	"foundry/state"
)

const rulesVersion = 1

// Rules are those added to a sandbox after it was made.
type Rules struct {
	Version int            `json:"version"`
	Allow   []network.Rule `json:"allow,omitempty"`
	Deny    []network.Rule `json:"deny,omitempty"`
}

// ReadRules returns the added rules of the sandbox whose folder is dir.
func ReadRules(dir string) (Rules, error) {
	rules, err := state.ReadJSON[Rules](filepath.Join(dir, RulesFile), rulesVersion)
	if errors.Is(err, fs.ErrNotExist) {
		return Rules{Version: rulesVersion}, nil
	}
	return rules, err
}

// Allow adds an allow rule, and takes back a Deny of that very rule. Every other
// deny rule still wins. Like Approve and Deny, it is stored, is in force when it
// returns, and also works on a stopped sandbox.
func Allow(ctx context.Context, dir string, rule network.Rule) error {
	return allow(ctx, dir, rule, func(r *Rules) { r.Deny = without(r.Deny, rule) })
}

// Approve adds an allow rule, and lifts no deny rule.
func Approve(ctx context.Context, dir string, rule network.Rule) error {
	return allow(ctx, dir, rule, func(*Rules) {})
}

func allow(ctx context.Context, dir string, rule network.Rule, also func(*Rules)) error {
	if _, err := network.ParseAllow(rule.String()); err != nil {
		return err
	}
	return editRules(ctx, dir, audit.Event{Rule: rule.String(), Detail: "allow"}, func(r *Rules) {
		r.Allow = append(without(r.Allow, rule), rule)
		also(r)
	})
}

// Deny adds a deny rule, and closes the connections that it covers.
func Deny(ctx context.Context, dir string, rule network.Rule) error {
	if _, err := network.ParseDeny(rule.String()); err != nil {
		return err
	}
	return editRules(ctx, dir, audit.Event{Rule: rule.String(), Detail: "deny"}, func(r *Rules) {
		r.Allow, r.Deny = without(r.Allow, rule), append(without(r.Deny, rule), rule)
	})
}

// Remove takes an added rule off the list that from picks.
func Remove(ctx context.Context, dir string, rule network.Rule, from func(*Rules) *[]network.Rule) error {
	rules, err := ReadRules(dir)
	if err != nil {
		return err
	}
	if !slices.Contains(*from(&rules), rule) {
		return fault.New(fault.NotFound, "no such rule as %q was added to this sandbox", rule).
			Hint("the rules that a sandbox was made with stay; `foundry deny` overrides an allow")
	}
	return editRules(ctx, dir, audit.Event{Rule: rule.String(), Detail: "remove"}, func(r *Rules) { *from(r) = without(*from(r), rule) })
}

func without(rules []network.Rule, rule network.Rule) []network.Rule {
	return slices.DeleteFunc(rules, rule.Equal)
}

func editRules(ctx context.Context, dir string, event audit.Event, edit func(*Rules)) (err error) {
	folder, err := lockFolder(ctx, dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, folder.Close()) }()
	rules, err := ReadRules(dir)
	if err != nil {
		return err
	}
	edit(&rules)
	if err := state.WriteJSON(filepath.Join(dir, RulesFile), rules); err != nil {
		return err
	}
	event.Kind = audit.Approval
	if _, err = call[struct{}](ctx, dir, "reload", struct{}{}); errors.Is(err, ErrNotRunning) {
		err = nil
	}
	return errors.Join(err, audit.Append(dir, event))
}

func (d *daemon) reload() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	rules, err := ReadRules(d.dir)
	if err != nil {
		return err
	}
	return d.gateway.SetRules(d.withLoans(rules.Allow), rules.Deny)
}
