package approvals

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"os"
	"slices"
	"time"

	"foundry/internal/access"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/network"
	"foundry/network/gateway"
	"foundry/state"
)

// hostIDSeparator stands between the sandbox's name and the rule in the id of a question about a host. That id spells
// out all that an answer applies to. A sandbox chooses its hosts, so it could make two short hashes collide.
const hostIDSeparator = "/"

// HostItems returns the hosts that a sandbox's requests wait for, and then those that it was refused, newest first.
func HostItems(ctx context.Context, box *record.Sandbox) (items []Item, err error) {
	held, refusals, err := access.Blocked(ctx, box)
	for _, rule := range held {
		items = append(items, heldItem(box.Name, rule))
	}
	for _, refusal := range refusals {
		if at := slices.Index(held, refusal.Rule); at >= 0 {
			items[at].Count += refusal.Count
		} else {
			items = append(items, hostItem(box.Name, refusal))
		}
	}
	return items, err
}

func hostItem(name string, refusal gateway.Refusal) Item {
	item := Item{
		Kind: KindHost, Sandbox: name, Subject: cmp.Or(refusal.Rule, refusal.Host), Count: refusal.Count,
		Last: refusal.Last, Reason: refusal.Reason, Message: refusal.Message, Host: refusal.Host, Rule: refusal.Rule,
	}
	if item.Rule != "" {
		answers := []Answer{ForSandbox, Always, Deny, Never}
		item.ID = name + hostIDSeparator + item.Rule
		item.Question = &Question{Topic: AskHost, Sandbox: name, Target: item.Rule, Answers: answers}
	}
	return item
}

// heldItem is the question of requests that still wait. Only those can be let through Once.
func heldItem(name, rule string) Item {
	item := hostItem(name, gateway.Refusal{
		Host: (&url.URL{Host: rule}).Hostname(), Rule: rule,
		Reason: string(network.Unlisted), Count: 1, Last: time.Now().UTC(),
	})
	item.Waiting, item.Question.Answers = true, slices.Insert(item.Question.Answers, 0, Once)
	return item
}

func (q Queue) answerHost(ctx context.Context, name, id string, answer Answer) (Item, error) {
	box, err := sandbox.Open(ctx, q.Host, name)
	if errors.Is(err, record.ErrNoSandbox) {
		return Item{}, errGone(id)
	} else if err != nil {
		return Item{}, err
	}
	items, err := HostItems(ctx, box)
	at := slices.IndexFunc(items, func(item Item) bool { return item.ID == id })
	if err != nil || at < 0 {
		return Item{}, cmp.Or(err, errGone(id))
	}
	if err := items[at].Question.check(answer); err != nil {
		return Item{}, err
	}
	if err := q.noteAnswer(id, answer); err != nil {
		return Item{}, err
	}
	if err := ApplyToHost(ctx, box, items[at].Rule, answer); err != nil {
		return Item{}, errors.Join(err, os.RemoveAll(q.answerFile(id)))
	}
	return items[at], nil
}

// ApplyToHost carries out an answer about the host that an allow rule names.
func ApplyToHost(ctx context.Context, box *record.Sandbox, host string, answer Answer) error {
	parse, change, key := network.ParseAllow, access.Approve, "network.allow"
	switch answer {
	case Deny, Abort:
		return gatewayd.RefuseHeld(ctx, box.Path(), host)
	case Once:
		change = access.AllowOnce
	case Never:
		parse, change, key = network.ParseDeny, access.Deny, "network.deny"
	case ForSandbox, Always:
	}
	rule, err := parse(host)
	if err != nil {
		return fault.New(fault.Usage, "%w", err)
	}
	if err := change(ctx, box, rule); err != nil || answer != Always && answer != Never {
		return err
	}
	file, err := state.ConfigFile(box.Host.Getenv)
	if err != nil {
		return err
	}
	return config.Editor{Home: box.Host.Home, Path: file}.Add(ctx, key, rule.String())
}
