package run

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"foundry/internal/approvals"
	"foundry/internal/cmdrule"
	"foundry/internal/fault"
)

// play is an executor whose command is named after what happens to it.
type play struct {
	levels []string
	kept   []approvals.Answer
	paused bool
}

func (p *play) Run(ctx context.Context, a Attempt) (Result, error) {
	p.levels = append(p.levels, string(a.Level))
	if p.paused != (a.Level == FullAccess) {
		return Result{}, fmt.Errorf("at %s, paused is %t", a.Level, p.paused)
	}
	if a.Stdin != nil {
		if _, err := io.Copy(a.Stdout, a.Stdin); err != nil {
			return Result{}, err
		}
	}
	complain := func(text string) (Result, error) {
		if a.OutputCopy != nil {
			fmt.Fprintln(a.OutputCopy, text)
		}
		return Result{ExitCode: 1}, nil
	}
	host := Denial{Kind: NetworkDenial, Host: "a.example", Rule: "a.example"}
	switch program := a.Args[0]; {
	case program == "hang":
		<-ctx.Done()
		return Result{Denials: []Denial{host}}, context.Cause(ctx)
	case program == "fail":
		return complain("Permission denied (publickey).")
	case a.Level == FullAccess:
	case program == "fetch" && len(a.Allowed) == 0, program == "fetch-on":
		return Result{ExitCode: 1, Denials: []Denial{host}}, nil
	case program == "fetch-denied":
		return Result{ExitCode: 1, Denials: []Denial{{Kind: NetworkDenial, Host: "b.example"}}}, nil
	case program == "shrug":
		return Result{Denials: []Denial{host}}, nil
	case program == "edit" && a.Level == ReadOnly, program == "install":
		return complain("touch: cannot touch '/x': Read-only file system")
	}
	return Result{}, nil
}

func (*play) CanAllow(d Denial) bool { return d.Kind == NetworkDenial }

func (p *play) pause(_ context.Context, use func() error) error {
	p.paused = true
	defer func() { p.paused = false }()
	return use()
}

func (p *play) Allow(_ context.Context, _ Denial, answer approvals.Answer) error {
	p.kept = append(p.kept, answer)
	return nil
}

// bench is a place whose person always gives one answer, or with "" is away.
type bench struct {
	Runner
	Place
	play
	approval Approval
	asked    []string
}

func newBench(t *testing.T, approval Approval, answer approvals.Answer) *bench {
	b := &bench{approval: approval}
	b.Place = Place{Executor: &b.play, RecordDir: t.TempDir(), Origin: "shop", whilePaused: b.pause}
	b.saveRule = func(_ context.Context, rule cmdrule.Rule) error {
		b.rules = append(b.rules, rule)
		return nil
	}
	if answer != "" {
		b.Ask = func(_ context.Context, q approvals.Question) (approvals.Answer, error) {
			b.asked = append(b.asked, string(q.Topic))
			return answer, nil
		}
	}
	return b
}

func (b *bench) run(t *testing.T, request Request) (Result, error) {
	request.Approval = b.approval
	return (&execution{Runner: b.Runner, place: b.Place, Request: request}).run(t.Context())
}

// ending is the exit code, or the error's code.
func (b *bench) ending(t *testing.T, request Request) string {
	request.Capture = true
	result, err := b.run(t, request)
	if err != nil {
		return string(fault.CodeOf(err))
	}
	return fmt.Sprint(result.ExitCode)
}

func TestPromptsAndAttempts(t *testing.T) {
	const ro, ww, full = ReadOnly, WorkspaceWrite, FullAccess
	const allow, prompt, forbid = cmdrule.Allow, cmdrule.Prompt, cmdrule.Forbid
	for _, c := range []struct {
		approval Approval
		level    Level
		rule     cmdrule.Decision
		program  string
		options  string
		answer   approvals.Answer

		prompts  string
		attempts []Level
		ending   string
	}{
		{Never, ww, "", "make", "", approvals.Once, "", []Level{ww}, "0"},
		{Never, ww, "", "fetch", "", approvals.Once, "", []Level{ww}, "1"},
		{Never, ro, "", "edit", "", approvals.Once, "", []Level{ro}, "1"},
		{Never, ww, prompt, "make", "", approvals.Once, "", nil, "refused"},
		{Never, ww, "", "make", "escalate", approvals.Once, "", nil, "refused"},
		{Never, full, allow, "make", "", approvals.Once, "", nil, "refused"},
		{Never, full, "", "make", "", approvals.Once, "", nil, "refused"},
		{OnRequest, full, "", "make", "confined", approvals.Once, "", nil, "refused"},

		{OnFailure, ww, "", "make", "", approvals.Once, "", []Level{ww}, "0"},
		{OnFailure, ww, "", "fail", "", approvals.Once, "", []Level{ww}, "1"},
		{OnFailure, ww, "", "shrug", "", approvals.Once, "", []Level{ww}, "0"},
		{OnFailure, ww, "", "hang", "", approvals.Once, "", []Level{ww}, "124"},
		{OnFailure, ww, "", "fetch", "", approvals.Once, "host", []Level{ww, ww}, "0"},
		{OnFailure, ro, "", "fetch", "", approvals.Always, "host", []Level{ro, ro}, "0"},
		{OnFailure, ww, "", "fetch-on", "", approvals.Once, "host", []Level{ww, ww}, "1"},
		{OnFailure, ww, "", "fetch", "", approvals.Deny, "host", []Level{ww}, "1"},
		{OnFailure, ww, "", "fetch", "", approvals.Abort, "host", []Level{ww}, "aborted"},
		{OnFailure, ww, "", "fetch", "", "", "", []Level{ww}, "refused"},
		{OnFailure, ww, "", "fetch-denied", "", approvals.Once, "", []Level{ww}, "1"},
		{OnFailure, ro, "", "edit", "", approvals.Once, "write", []Level{ro, ww}, "0"},
		{OnFailure, ro, "", "install", "", approvals.Once, "write", []Level{ro, ww}, "1"},
		{OnFailure, ww, "", "install", "", approvals.Once, "", []Level{ww}, "1"},
		{Untrusted, ww, allow, "install", "", approvals.Once, "", []Level{ww}, "1"},
		{OnFailure, ww, "", "install", "confined", approvals.Once, "", []Level{ww}, "1"},
		{OnFailure, ww, prompt, "fetch", "", approvals.Once, "command host", []Level{ww, ww}, "0"},
		{OnFailure, ww, forbid, "make", "", approvals.Once, "", nil, "refused"},

		{OnRequest, ww, "", "fetch", "", approvals.Once, "", []Level{ww}, "1"},
		{OnRequest, ww, prompt, "make", "", approvals.Deny, "command", nil, "refused"},
		{OnRequest, ww, prompt, "make", "", approvals.Abort, "command", nil, "aborted"},
		{OnRequest, ww, prompt, "make", "", "", "", nil, "refused"},
		{OnRequest, ro, "", "edit", "escalate", approvals.Once, "write", []Level{ww}, "0"},
		{OnRequest, ww, "", "install", "escalate", approvals.Once, "unconfined", []Level{full}, "0"},
		{OnRequest, ww, "", "install", "escalate", approvals.Deny, "unconfined", nil, "refused"},
		{OnRequest, ww, "", "install", "escalate confined", approvals.Once, "", nil, "refused"},
		{OnRequest, full, allow, "make", "", approvals.Once, "unconfined", []Level{full}, "0"},
		{OnRequest, full, prompt, "make", "", approvals.Once, "unconfined", []Level{full}, "0"},
		{OnRequest, full, "", "make", "", approvals.Always, "unconfined", nil, "failed"},
		{OnRequest, full, forbid, "make", "", approvals.Once, "", nil, "refused"},

		{OnFailure, ww, "", "fetch", "no-retry", approvals.Once, "", []Level{ww}, "1"},
		{OnFailure, ww, prompt, "fetch", "no-retry", approvals.Once, "command", []Level{ww}, "1"},
		{OnRequest, ww, prompt, "make", "admit", approvals.Once, "command", nil, "0"},
		{OnRequest, ww, prompt, "make", "admit", approvals.Deny, "command", nil, "refused"},
		{Never, ww, forbid, "make", "admit", approvals.Once, "", nil, "refused"},

		{Untrusted, ww, "", "ls", "", approvals.Once, "", []Level{ww}, "0"},
		{Untrusted, ww, prompt, "ls", "", approvals.Once, "command", []Level{ww}, "0"},
		{Untrusted, ww, "", "make", "", approvals.Once, "command", []Level{ww}, "0"},
		{Untrusted, ro, "", "make", "", "", "", nil, "refused"},
		{Untrusted, ww, allow, "make", "", approvals.Once, "", []Level{ww}, "0"},
		{Untrusted, ww, "", "fetch", "", approvals.Once, "command host", []Level{ww, ww}, "0"},
	} {
		name := fmt.Sprint(c.approval, ",", c.level, ",", c.rule, ",", c.program, ",", c.options, ",", c.answer)
		t.Run(name, func(t *testing.T) {
			b := newBench(t, c.approval, c.answer)
			if c.rule != "" {
				b.rules = []cmdrule.Rule{{Prefix: []string{c.program}, Decision: c.rule}}
			}
			option := func(name string) bool { return strings.Contains(c.options, name) }
			request := Request{Args: []string{c.program}, Level: c.level, Escalate: option("escalate")}
			request.NoUnconfined, request.NoRetry = option("confined"), option("no-retry")
			request.admitOnly = option("admit")
			if c.program == "hang" {
				request.Timeout = time.Millisecond
			}
			ending := b.ending(t, request)
			if strings.Join(b.asked, " ") != c.prompts ||
				fmt.Sprint(b.levels) != fmt.Sprint(c.attempts) || ending != c.ending {
				t.Errorf("got prompts %v, attempts %v and %s; want [%s], %v and %s",
					b.asked, b.levels, ending, c.prompts, c.attempts, c.ending)
			}
		})
	}
}

func TestHowFarAnAnswerReaches(t *testing.T) {
	for answer, want := range map[approvals.Answer][]int{
		approvals.Once: {1, 2, 3, 4}, approvals.ForSandbox: {1, 1, 2, 3}, approvals.Always: {1, 1, 1, 2},
	} {
		b := newBench(t, OnRequest, answer)
		b.rules = []cmdrule.Rule{{Prefix: []string{"make"}, Decision: cmdrule.Prompt}}
		var prompts []int
		for _, request := range []Request{
			{Args: []string{"make"}}, {Args: []string{"make"}}, {Args: []string{"make"}, Dir: "web"},
			{Args: []string{"make", "deploy"}},
		} {
			if ending := b.ending(t, request); ending != "0" {
				t.Fatal(ending)
			}
			prompts = append(prompts, len(b.asked))
		}
		if !slices.Equal(prompts, want) {
			t.Errorf("%s: the prompts so far were %v, want %v", answer, prompts, want)
		}
	}
}

func TestEscalateOffersWhatWasLastRefused(t *testing.T) {
	b := newBench(t, OnRequest, approvals.ForSandbox)
	endings := b.ending(t, Request{Args: []string{"fetch"}}) +
		b.ending(t, Request{Args: []string{"fetch"}, Escalate: true})
	if endings != "10" || !slices.Equal(b.asked, []string{"host"}) ||
		!slices.Equal(b.kept, []approvals.Answer{approvals.ForSandbox}) || b.levels[1] != string(WorkspaceWrite) {
		t.Errorf("got endings %s, prompts %v, kept %v, attempts %v", endings, b.asked, b.kept, b.levels)
	}
}

func TestRetryGetsTheSameInput(t *testing.T) {
	for size, attempts := range map[int]int{0: 2, 300_000: 2, maxReplay + 1: 1} {
		input := strings.Repeat("x", size)
		request := Request{
			Args: []string{"fetch"}, Stdin: strings.NewReader(input), Capture: true, MaxOutput: 2 * maxReplay,
		}
		result, err := newBench(t, OnFailure, approvals.Once).run(t, request)
		if err != nil || result.Attempts != attempts || result.Stdout != input {
			t.Errorf("%d bytes: got %d back from attempt %d, %v", size, len(result.Stdout), result.Attempts, err)
		}
	}
}
