package gatewayd

import (
	"context"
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
