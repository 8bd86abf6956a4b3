package approvals

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"foundry/internal/gatewayd"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/network"
	"foundry/state"
)

// Event is what a watcher is told of a question.
type Event string

// The events. Each question that was Asked later has one of the others.
const (
	Asked    Event = "asked"
	Answered Event = "answered"
	// Lapsed is a question whose time ran out, or whose command or request has ended.
	Lapsed Event = "lapsed"
)

// answersFolder has the latest answers, for the watchers: any process may have given one.
const answersFolder = "answers"

type givenAnswer struct {
	Version int       `json:"version"`
	Answer  Answer    `json:"answer"`
	At      time.Time `json:"at"`
}

// answerFile hashes the id, part of which a sandbox chooses.
func (q Queue) answerFile(id string) string {
	return q.Host.Home.Path(answersFolder, fmt.Sprintf("%x.json", sha256.Sum256([]byte(id))))
}

// noteAnswer must come before the question goes. It clears away the answers that no watcher needs any more.
func (q Queue) noteAnswer(id string, answer Answer) error {
	dir := safefs.Dir(q.Host.Home.Path(answersFolder))
	if err := dir.Make(0o700); err != nil {
		return err
	}
	entries, err := dir.ReadDir(".")
	for _, entry := range entries {
		if info, gone := dir.Lstat(entry.Name()); gone == nil && time.Since(info.ModTime()) > askTimeout {
			err = errors.Join(err, dir.RemoveAll(entry.Name()))
		}
	}
	return errors.Join(err, state.WriteJSON(q.answerFile(id), givenAnswer{version, answer, time.Now().UTC()}))
}

// withOutcome says how the wait of an item has ended.
func (q Queue) withOutcome(item Item) (Item, error) {
	given, err := state.ReadJSONOr(q.answerFile(item.ID), version, givenAnswer{})
	// A host has the same id each time that it is asked for.
	if given.At.After(item.Last) {
		item.Answer = given.Answer
	} else if err == nil && item.Kind == KindHost {
		item.Answer, err = q.answerByRule(item)
	}
	if item.Event, item.Question = Answered, nil; item.Answer == "" {
		item.Event = Lapsed
	}
	return item, err
}

// answerByRule returns what `foundry allow` or `foundry deny` has said about a host, if anything.
func (q Queue) answerByRule(item Item) (Answer, error) {
	box, err := q.Host.Read(item.Sandbox)
	if errors.Is(err, record.ErrNoSandbox) || err == nil && box.Damage != nil {
		return "", nil //nolint:nilerr // A sandbox that is gone or damaged has no rules to read.
	} else if err != nil {
		return "", err
	}
	added, err := gatewayd.ReadRules(box.Path())
	if err != nil {
		return "", err
	}
	policy, err := box.Settings.Gateway.Policy(added.Allow, added.Deny)
	target, unparsed := network.ParseTarget(item.Rule, 443)
	if err := errors.Join(err, unparsed); err != nil {
		return "", err
	}
	switch decision := policy.Connect(target); {
	case decision.Verdict == network.Denied:
		return Deny, nil
	case decision.Allowed() && !decision.Inspect:
		return ForSandbox, nil
	}
	return "", nil
}
