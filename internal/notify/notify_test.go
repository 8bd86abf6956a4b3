package notify

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"foundry/internal/approvals"
	"foundry/internal/record"
)

// A listener runs a Notifier on a test's own clock.
type listener struct {
	*Notifier
	heard []string
	end   func()
}

func listen(t *testing.T) *listener {
	l := &listener{}
	l.Notifier = newNotifier(func(_ context.Context, e Event) {
		l.heard = append(l.heard, strings.TrimSpace(string(e.Kind)+" "+e.Message))
	})
	ctx, cancel := context.WithCancel(t.Context())
	go l.Run(ctx)
	l.end = func() { cancel(); synctest.Wait() }
	return l
}

// see gives a reading, and lets a second pass. The agent's state began just now, unless it says otherwise.
func (l *listener) see(agent record.Agent, items ...approvals.Item) {
	if agent.Since.IsZero() {
		agent.Since = time.Now()
	}
	l.Observe(record.Info{ID: "1", Name: "box", Agent: agent}, items)
	time.Sleep(time.Second)
	synctest.Wait()
}

func (l *listener) want(t *testing.T, want ...string) {
	t.Helper()
	synctest.Wait()
	if !slices.Equal(l.heard, want) {
		t.Errorf("the notices are %q, want %q", l.heard, want)
	}
	l.heard = nil
}

func turn(state record.AgentState, prompts int, message string) record.Agent {
	return record.Agent{State: state, Prompts: prompts, PID: 7, Message: message}
}

func exit(code, prompts int) record.Agent {
	return record.Agent{State: record.AgentExited, ExitCode: &code, Prompts: prompts}
}

func question(sandbox, host string, waiting bool) approvals.Item {
	return approvals.Item{
		Kind: approvals.KindHost, Sandbox: sandbox, ID: host, Waiting: waiting, Last: time.Now(),
		Question: &approvals.Question{Topic: approvals.AskHost, Target: host},
	}
}

func TestWhichChangesOfAnAgentGiveANotice(t *testing.T) {
	const working, waiting, idle = record.AgentWorking, record.AgentWaiting, record.AgentIdle
	starting, failed, old := record.Agent{State: working}, turn(idle, 1, "API error"), turn(waiting, 1, "")
	failed.Failed, old.Since = true, time.Unix(1, 0)
	for what, c := range map[string]struct {
		readings []record.Agent
		want     []string
	}{
		"a start":   {[]record.Agent{starting, {State: idle}}, nil},
		"a restart": {[]record.Agent{{State: working, Prompts: 3}, turn(working, 3, ""), turn(idle, 3, "x")}, nil},
		"work without a prompt": {
			[]record.Agent{turn(idle, 0, ""), turn(working, 0, ""), turn(idle, 0, "a")}, []string{"finished a"},
		},
		"a turn, and a quit": {
			[]record.Agent{turn(working, 1, ""), turn(waiting, 1, "May I?"), turn(idle, 1, "Done\x1b\n"), exit(0, 1)},
			[]string{"waiting May I?", "finished Done"},
		},
		"turns between readings": {
			[]record.Agent{turn(idle, 1, "a"), turn(idle, 2, "b")}, []string{"finished a", "finished b"},
		},
		"two dialogs": {
			[]record.Agent{turn(waiting, 1, "a"), turn(waiting, 1, "b")}, []string{"waiting a", "waiting b"},
		},
		"a failed turn":    {[]record.Agent{turn(working, 1, ""), failed}, []string{"failed API error"}},
		"a command":        {[]record.Agent{starting, exit(0, 0)}, []string{"finished Exit code 0."}},
		"a quick failure":  {[]record.Agent{exit(3, 0)}, []string{"failed Exit code 3."}},
		"a stop":           {[]record.Agent{turn(working, 1, ""), turn(record.AgentExited, 1, "")}, nil},
		"an earlier state": {[]record.Agent{old, old}, nil},
	} {
		t.Run(what, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := listen(t)
				for _, agent := range c.readings {
					l.see(agent)
				}
				l.want(t, c.want...)
			})
		})
	}
}

func TestAQuestionGivesOneNotice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, none, earlier := listen(t), record.Agent{State: record.AgentNone}, question("box", "old.test", false)
		earlier.Last = time.Unix(1, 0)
		l.see(none, earlier, question("other", "other.test", true), approvals.Item{Sandbox: "box"})
		l.want(t)
		l.see(none, earlier, question("box", "a.test", true))
		l.see(none, earlier, question("box", "a.test", true))
		l.see(none, earlier, question("box", "a.test", false))
		l.want(t, "approval It wants to reach a.test")
		l.see(none, question("box", "old.test", true))
		l.want(t, "approval It wants to reach old.test")
	})
}

func TestTheRateIsLimitedAndTheLastStateArrives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := listen(t)
		flood := func() {
			for i := range 60 {
				l.see(turn(record.AgentWaiting, 1, fmt.Sprint(i)), question("box", fmt.Sprint(i), true))
			}
			approved := slices.ContainsFunc(l.heard[len(l.heard)-2:], func(s string) bool { return s[0] == 'a' })
			if len(l.heard) > burst+6 || !approved {
				t.Errorf("a minute of changes gave %q", l.heard)
			}
			l.heard = nil
		}
		flood()
		l.see(exit(7, 1))
		time.Sleep(2 * interval)
		l.want(t, "failed Exit code 7.")

		flood()
		l.see(turn(record.AgentWorking, 1, ""))
		time.Sleep(interval)
		l.want(t)

		flood()
		l.see(exit(8, 1))
		l.end()
		l.want(t, "failed Exit code 8.")
	})
}
