package approvals

import (
	"context"
	"fmt"
	"testing"

	"foundry/internal/access"
	"foundry/internal/gatewayd"
	"foundry/network"
)

func wantEnd(t *testing.T, over <-chan Item, asked Item, want string) {
	t.Helper()
	end := receive(t, over)
	equal(t, "the end", fmt.Sprint(end.ID, " ", end.Waiting, " ", end.Event, " ", end.Answer), asked.ID+" false "+want)
}

func TestAWatcherIsToldHowACommandsQuestionEnds(t *testing.T) {
	t.Parallel()
	q := newQueue(t)
	shown, over, _ := watchAll(t, q)
	ask(t, q, "one")
	item := receive(t, shown)
	equal(t, "the answer", answerCode(t, q, item.ID, Deny), "")
	wantEnd(t, over, item, "answered deny")

	ctx, giveUp := context.WithCancel(t.Context())
	failed := make(chan bool, 1)
	go func() {
		_, err := q.Ask(ctx, Question{Topic: AskCommand, Sandbox: "one"})
		failed <- err != nil
	}()
	item = receive(t, shown)
	giveUp()
	wantEnd(t, over, item, "lapsed ")
	equal(t, "the command has failed", receive(t, failed), true)
}

func TestAWatcherIsToldHowARequestsQuestionEnds(t *testing.T) {
	t.Parallel()
	q := newQueue(t)
	box := startBox(t, q, "one")
	shown, over, _ := watchAll(t, q)
	for _, answer := range []Answer{Once, Deny} {
		item, _ := box.hold("a.test", shown)
		equal(t, "the answer", answerCode(t, q, item.ID, answer), "")
		wantEnd(t, over, item, "answered "+string(answer))
	}
	item, _ := box.hold("b.test", shown)
	check(t, access.Allow(t.Context(), box.Sandbox, must(network.ParseAllow("b.test"))))
	wantEnd(t, over, item, "answered sandbox")

	// The earlier answers about this host don't count.
	item, _ = box.hold("a.test", shown)
	check(t, gatewayd.Stop(t.Context(), box.Path()))
	wantEnd(t, over, item, "lapsed ")
}
