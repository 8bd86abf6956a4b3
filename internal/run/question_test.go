package run

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"foundry/internal/approvals"
)

func TestAnUnconfinedCommandIsShownWithItsInputAndVariables(t *testing.T) {
	for _, input := range []string{"", "rm -rf ~\n", strings.Repeat("x", maxPreview), strings.Repeat("x", 100_000)} {
		b := newBench(t, OnRequest, "")
		var asked approvals.Question
		b.Ask = func(_ context.Context, q approvals.Question) (approvals.Answer, error) {
			if asked = q; !b.paused {
				t.Error("the sandbox runs during the question")
			}
			return approvals.Once, nil
		}
		request := Request{Args: []string{"sh"}, Level: FullAccess, Stdin: strings.NewReader(input), Capture: true}
		request.Env = []string{"SET_BY=caller", "PATH=" + os.Getenv("PATH")}
		result, err := b.run(t, request)
		if err != nil || result.Stdout != input {
			t.Errorf("of %d bytes the command got %d: %v", len(input), len(result.Stdout), err)
		}
		if asked.Stdin != input[:min(len(input), maxPreview)] || asked.MoreStdin != (len(input) > maxPreview) {
			t.Errorf("of %d bytes %d were shown, and more is %t", len(input), len(asked.Stdin), asked.MoreStdin)
		}
		if !slices.Equal(asked.Variables, []string{"SET_BY=caller"}) {
			t.Errorf("the variables shown are %q", asked.Variables)
		}
	}
}

func TestInputThatHasNotEndedIsSaidToGoOn(t *testing.T) {
	reader, writer := io.Pipe()
	b := newBench(t, OnRequest, "")
	b.Ask = func(_ context.Context, q approvals.Question) (approvals.Answer, error) {
		if !q.MoreStdin {
			t.Error("the question doesn't say that more may follow")
		}
		return approvals.Once, writer.Close()
	}
	if ending := b.ending(t, Request{Args: []string{"sh"}, Level: FullAccess, Stdin: reader}); ending != "0" {
		t.Error(ending)
	}
}

func TestAlwaysHoldsInOneRepository(t *testing.T) {
	b := newBench(t, Untrusted, approvals.Always)
	var prompts []int
	for _, b.Origin = range []string{"shop", "shop", "blog", "shop"} {
		b.ending(t, Request{Args: []string{"./deploy.sh"}})
		prompts = append(prompts, len(b.asked))
	}
	if !slices.Equal(prompts, []int{1, 1, 2, 2}) {
		t.Errorf("the prompts so far were %v", prompts)
	}
}

func TestWithoutASandboxAnAnswerForOneHoldsOnce(t *testing.T) {
	b := newBench(t, Untrusted, approvals.ForSandbox)
	var prompts []int
	for _, noSandbox := range []bool{true, true, false, false, true} {
		b.NoSandbox = noSandbox
		if ending := b.ending(t, Request{Args: []string{"make"}}); ending == "refused" {
			t.Error(ending)
		}
		prompts = append(prompts, len(b.asked))
	}
	if !slices.Equal(prompts, []int{1, 2, 3, 3, 4}) {
		t.Errorf("the prompts so far were %v", prompts)
	}
}

func TestTheQuestionAboutAFollowUpShowsIt(t *testing.T) {
	for _, text := range []string{"now deploy", strings.Repeat("x", maxPreview+1)} {
		b := newBench(t, Untrusted, "")
		var asked approvals.Question
		b.Ask = func(_ context.Context, q approvals.Question) (approvals.Answer, error) {
			asked = q
			return "", approvals.ErrNobody
		}
		_, err := b.run(t, Request{Args: []string{"claude", "-p", "fix a typo"}, admitOnly: true, followUp: text})
		if asked.Stdin != text[:min(len(text), maxPreview)] || asked.MoreStdin != (len(text) > maxPreview) {
			t.Errorf("of %d bytes %d were shown, and more is %t", len(text), len(asked.Stdin), asked.MoreStdin)
		}
		if err == nil || !strings.Contains(err.Error(), "follow-up") || strings.Contains(err.Error(), asked.Stdin) {
			t.Errorf("want a refusal that names a follow-up, and doesn't quote it: %v", err)
		}
	}
}
