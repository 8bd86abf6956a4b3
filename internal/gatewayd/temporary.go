package gatewayd

import (
	"context"
	"crypto/rand"
	"errors"

	"foundry/network"
)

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
