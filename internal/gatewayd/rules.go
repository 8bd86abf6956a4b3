package gatewayd

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"path/filepath"

	"foundry/internal/audit"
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
	return state.ReadJSONOr(filepath.Join(dir, RulesFile), rulesVersion, Rules{Version: rulesVersion})
}

// EditRules changes the added rules, unless edit fails, and records event in the audit log.
// The change is stored, is in force when EditRules returns, and can also be made to a stopped sandbox.
func EditRules(ctx context.Context, dir string, event audit.Event, edit func(*Rules) error) (err error) {
	folder, err := lockFolder(ctx, dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, folder.Close()) }()
	rules, err := ReadRules(dir)
	if err != nil {
		return err
	}
	if err := edit(&rules); err != nil {
		return err
	}
	if err := state.WriteJSON(filepath.Join(dir, RulesFile), rules); err != nil {
		return err
	}
	return errors.Join(tellIfRunning(ctx, dir, "reload", struct{}{}), audit.Append(dir, event))
}

func (d *daemon) reload() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	rules, err := ReadRules(d.dir)
	if err != nil {
		return err
	}
	for _, temporary := range d.temporary {
		rules.Allow = append(rules.Allow, temporary...)
	}
	return d.gateway.SetRules(rules.Allow, rules.Deny)
}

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

// temporaryRules are allow rules that are stored nowhere, and end with the connection that set them.
type temporaryRules struct {
	ID    string         `json:"id"`
	Rules []network.Rule `json:"rules"`
}

// TemporaryAllow allows hosts until revoke has returned, or this process has ended. It lifts no deny rule.
func TemporaryAllow(ctx context.Context, dir string, rules []network.Rule) (revoke func() error, err error) {
	id := rand.Text()
	open, err := post(ctx, dir, "lend", temporaryRules{id, rules})
	if err != nil {
		return nil, err
	}
	return func() error {
		defer open.Close()
		return tellIfRunning(context.WithoutCancel(ctx), dir, "take-back", id)
	}, nil
}

// allowWhileConnected is the gateway's side of TemporaryAllow.
func (d *daemon) allowWhileConnected(ctx context.Context, in temporaryRules, send func(struct{}) error) error {
	d.mu.Lock()
	d.temporary[in.ID] = in.Rules
	d.mu.Unlock()
	err := d.reload()
	if err == nil && send(struct{}{}) == nil {
		<-ctx.Done()
	}
	return errors.Join(err, d.revoke(in.ID))
}

func (d *daemon) revoke(id string) error {
	d.mu.Lock()
	delete(d.temporary, id)
	d.mu.Unlock()
	return d.reload()
}
