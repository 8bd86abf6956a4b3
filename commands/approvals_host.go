package commands

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"foundry/internal/access"
	"foundry/internal/gatewayd"
	"foundry/internal/record"
	"foundry/internal/terminal"
	"foundry/network"
)

func (e *Env) hostApproval(box *record.Sandbox, item approval) approval {
	item.Kind, item.Sandbox, item.Subject = "host", box.Name, cmp.Or(item.Rule, item.Host)
	if item.Rule != "" {
		item.ask = func(ctx context.Context) error { return e.askAboutHost(ctx, box, item.Rule) }
	}
	return item
}

func (e *Env) refusedHosts(ctx context.Context, box *record.Sandbox) (items []approval, err error) {
	refusals, err := access.Refusals(ctx, box)
	for _, r := range refusals {
		items = append(items, e.hostApproval(box, approval{Count: r.Count, Last: r.Last, Reason: r.Reason, Message: r.Message, Host: r.Host, Rule: r.Rule}))
	}
	return items, err
}

func (e *Env) watchHosts(ctx context.Context, box *record.Sandbox, show func([]approval)) error {
	return gatewayd.WatchHeld(ctx, box.Path(), func(rules []string) {
		var items []approval
		for _, rule := range rules {
			target, err := network.ParseTarget(rule, 443)
			if err != nil {
				continue
			}
			items = append(items, e.hostApproval(box, approval{Waiting: true, Count: 1, Last: time.Now().UTC(), Reason: string(network.Unlisted), Host: target.Host, Rule: rule}))
		}
		show(items)
	})
}

func (e *Env) askAboutHost(ctx context.Context, box *record.Sandbox, rule string) error {
	approving := allowing()
	approving.apply = access.Approve
	for {
		answer, err := e.prompter.Ask(ctx, fmt.Sprintf("Let %s reach %s? [y]es, [a]lways, [N]ot now, ne[v]er:", box.Name, terminal.Escape(rule)))
		if err != nil {
			return err
		}
		switch strings.ToLower(answer) {
		case "y", "yes":
			_, err = changeRules(ctx, e, box, approving, []string{rule}, false)
		case "a", "always":
			_, err = changeRules(ctx, e, box, approving, []string{rule}, true)
		case "v", "never":
			_, err = changeRules(ctx, e, box, denying(), []string{rule}, true)
		case "", "n", "no":
			err = gatewayd.RefuseHeld(ctx, box.Path(), rule)
		default:
			continue
		}
		return err
	}
}
