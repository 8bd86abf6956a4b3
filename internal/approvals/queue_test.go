package approvals

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"testing"

	"foundry/internal/access"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/network"
)

// ask asks about a command, and delivers the answer, or "nobody".
func ask(t *testing.T, q Queue, sandbox string) <-chan Answer {
	result := make(chan Answer, 1)
	go func() {
		question := Question{Topic: AskCommand, Sandbox: sandbox, Command: []string{"make"}}
		question.Answers = []Answer{Once, Deny}
		answer, err := q.Ask(t.Context(), question)
		if errors.Is(err, ErrNobody) {
			answer = "nobody"
		}
		result <- answer
	}()
	return result
}

func TestACommandWaitsOnlyWhileItsSandboxIsWatched(t *testing.T) {
	t.Parallel()
	q := newQueue(t)
	equal(t, "with no watcher", receive(t, ask(t, q, "one")), "nobody")
	shown, leave := watch(t, q, "one")
	equal(t, "another sandbox", receive(t, ask(t, q, "two")), "nobody")

	answer := ask(t, q, "one")
	item := receive(t, shown)
	equal(t, "the item", fmt.Sprint(item.Kind, " ", item.Subject, " ", item.Waiting), "command make true")
	equal(t, "the other's list", len(must(q.List(t.Context(), []string{"two"}))), 0)
	equal(t, "an answer that wasn't offered", answerCode(t, q, item.ID, Always), fault.Usage)
	equal(t, "one that was", answerCode(t, q, item.ID, Once), "")
	equal(t, "what the command got", receive(t, answer), Once)
	equal(t, "a second answer", answerCode(t, q, item.ID, Once), fault.NotFound)

	answer = ask(t, q, "one")
	receive(t, shown)
	leave()
	equal(t, "once the watcher has left", receive(t, answer), "nobody")
	equal(t, "the sockets left", len(must(os.ReadDir(q.Host.Home.Path(folder)))), 0)
}

func TestAKilledCommandsQuestionIsClearedAway(t *testing.T) {
	t.Parallel()
	q := newQueue(t)
	check(t, must(listen(q.Host.Home.Path(folder), "dead")).Close())
	equal(t, "the items", len(must(q.List(t.Context(), nil))), 0)
	equal(t, "the sockets left", len(must(os.ReadDir(q.Host.Home.Path(folder)))), 0)
}

func TestHowFarAnAnswerAboutAHostReaches(t *testing.T) {
	t.Parallel()
	const ok, refused = http.StatusOK, http.StatusForbidden
	for answer, want := range map[Answer]struct {
		held, later int
		saved       string
	}{
		Once:       {ok, refused, "[] []"},
		ForSandbox: {ok, ok, "[] []"},
		Always:     {ok, ok, "[a.test] []"},
		Deny:       {refused, refused, "[] []"},
		Never:      {refused, refused, "[] [a.test]"},
	} {
		t.Run(string(answer), func(t *testing.T) {
			t.Parallel()
			q := newQueue(t)
			box := startBox(t, q, "one")
			shown, leave := watch(t, q)
			item, status := box.hold("a.test", shown)
			_, otherHost := box.hold("b.test", shown)
			equal(t, "requests before the answer", box.reached.Load(), 0)
			equal(t, "the answer", answerCode(t, q, item.ID, answer), "")
			equal(t, "the held request", receive(t, status), want.held)
			leave()
			equal(t, "another host", receive(t, otherHost), refused)
			equal(t, "a later request", receive(t, box.get("a.test")), want.later)
			saved := must(q.Host.UserConfig()).Network
			equal(t, "the config", fmt.Sprint(saved.Allow, " ", saved.Deny), want.saved)
		})
	}
}

func TestHostsAndCommandsAreInOneList(t *testing.T) {
	t.Parallel()
	q := newQueue(t)
	one, two := startBox(t, q, "one"), startBox(t, q, "two")
	receive(t, one.get("b.test"))
	receive(t, two.get("a.test"))
	shown, _ := watch(t, q, "one")
	_, status := one.hold("a.test", shown)
	ask(t, q, "one")
	command := receive(t, shown)
	listed := func() (text string) {
		for _, item := range must(q.List(t.Context(), nil)) {
			text += fmt.Sprint(item.ID, " ", item.Waiting, ", ")
		}
		return text
	}
	equal(t, "the list", listed(), command.ID+" true, one/a.test true, one/b.test false, two/a.test false, ")

	equal(t, "once, with no request waiting", answerCode(t, q, "two/a.test", Once), fault.Usage)
	equal(t, "abort, with no command", answerCode(t, q, "one/a.test", Abort), fault.Usage)
	for _, unasked := range []string{"two/b.test", "one/*.a.test", "one/", "three/a.test", "../one/a.test", "/"} {
		equal(t, unasked, answerCode(t, q, unasked, ForSandbox), fault.NotFound)
	}
	check(t, gatewayd.Stop(t.Context(), two.Path()))
	equal(t, "a stopped sandbox's refusal", answerCode(t, q, "two/a.test", ForSandbox), "")
	equal(t, "the list after that", listed(), command.ID+" true, one/a.test true, one/b.test false, ")

	check(t, access.Allow(t.Context(), one.Sandbox, must(network.ParseAllow("a.test"))))
	equal(t, "a held request after an allow", receive(t, status), http.StatusOK)
}

func TestAnApprovalLiftsNoDenyRule(t *testing.T) {
	t.Parallel()
	ctx, rule := t.Context(), must(network.ParseAllow("a.test"))
	box := startBox(t, newQueue(t), "one")
	check(t, access.Deny(ctx, box.Sandbox, rule))
	equal(t, "the approval", fault.CodeOf(ApplyToHost(ctx, box.Sandbox, "a.test", Always)), fault.Refused)
	equal(t, "a request", receive(t, box.get("a.test")), http.StatusForbidden)
	equal(t, "the saved rules", len(must(box.Host.UserConfig()).Network.Allow), 0)
	check(t, access.Allow(ctx, box.Sandbox, rule))
	equal(t, "a request after `foundry allow`", receive(t, box.get("a.test")), http.StatusOK)
	check(t, access.RemoveAllow(ctx, box.Sandbox, rule))
	equal(t, "removing it twice", fault.CodeOf(access.RemoveAllow(ctx, box.Sandbox, rule)), fault.NotFound)
	equal(t, "a request after that", receive(t, box.get("a.test")), http.StatusForbidden)
}

func TestTheBacklogDropsWhatWaitsNoLonger(t *testing.T) {
	b := &backlog{bySource: map[string][]Item{}}
	a, c, d := Item{ID: "a"}, Item{ID: "c"}, Item{ID: "d"}
	b.update("one", []Item{a, c})
	b.update("two", []Item{d})
	first, _ := b.next()
	b.update("one", []Item{a})
	b.update("one", []Item{a, c})
	order := first.ID
	for item, ok := b.next(); ok; item, ok = b.next() {
		order += item.ID
	}
	equal(t, "the order", order, "adc")
}
