package run

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/approvals"
	"foundry/internal/cmdrule"
	"foundry/internal/fault"
	"foundry/internal/redact"
	"foundry/state"
)

func (e *execution) question(topic approvals.Topic, target, reason string) approvals.Question {
	answers := []approvals.Answer{approvals.Once}
	// An unconfined command is asked about each time: a confined one can change what the same words run.
	if topic != approvals.AskUnconfined {
		answers = append(answers, approvals.ForSandbox)
	}
	if topic == approvals.AskHost || topic == approvals.AskPath || topic == approvals.AskCommand && e.canSaveRule() {
		answers = append(answers, approvals.Always)
	}
	return approvals.Question{
		Topic: topic, Sandbox: e.place.Name, Command: e.words(), Folder: e.answers.folder, Target: target,
		Reason: reason, Answers: append(answers, approvals.Deny, approvals.Abort),
	}
}

func (e *execution) rule() cmdrule.Rule {
	return cmdrule.Rule{Prefix: e.words(), Decision: cmdrule.Allow, Approved: true, OnlyIn: e.place.Origin}
}

// canSaveRule keeps a key that was typed as an argument out of the config file.
func (e *execution) canSaveRule() bool {
	return e.rule().Validate() == nil && !redact.Finds(strings.Join(e.words(), "\n"))
}

// require is decide for a question that the command can't run without.
func (e *execution) require(ctx context.Context, q approvals.Question) error {
	answer, err := e.decide(ctx, q)
	if err == nil && answer == approvals.Deny {
		return fault.New(fault.Refused, "the command was denied").By(fault.ByPerson)
	}
	return err
}

// decide gets an answer that was remembered, or else asks a person. Abort is an error.
func (e *execution) decide(ctx context.Context, q approvals.Question) (approvals.Answer, error) {
	if slices.Contains(q.Answers, approvals.ForSandbox) && !e.place.NoSandbox {
		if known, err := e.answers.approved(q); known || err != nil {
			return approvals.Once, err
		}
	}
	need := "the command needs approval to " + q.Action()
	if q.Reason != "" {
		need += " (" + q.Reason + ")"
	}
	if e.Approval == Never {
		return "", fault.New(fault.Refused, "%s, and the approval policy is never", need).
			Hint("%s", e.wayToApproval())
	}
	answer, err := approvals.Deny, approvals.ErrNobody
	if e.Ask != nil {
		answer, err = e.Ask(ctx, q)
	}
	switch {
	case errors.Is(err, approvals.ErrNobody):
		return "", fault.New(fault.Refused, "%s, and %w", need, err).By(fault.ByNobody).
			Hint("%s", e.wayToApproval())
	case err != nil:
		return "", err
	case !slices.Contains(q.Answers, answer):
		return "", fmt.Errorf("%q is not one of the answers %v", answer, q.Answers)
	}
	if err := e.log.answer(q, answer); err != nil {
		return "", err
	}
	switch {
	case answer == approvals.Abort:
		return "", fault.New(approvals.CodeAborted, "the command was aborted").By(fault.ByPerson)
	case answer == approvals.Always && q.Topic == approvals.AskCommand:
		err = e.place.saveRule(ctx, e.rule())
	case answer == approvals.ForSandbox && !e.place.NoSandbox:
		err = e.answers.approve(ctx, q)
	}
	return answer, err
}

// wayToApproval is the hint for a question that could not be put.
func (e *execution) wayToApproval() string {
	switch {
	case !e.OverSSH && e.Approval == Never:
		return "to be asked, add --approval on-request, or set approval.policy to that"
	case !e.OverSSH:
		return "run it on a terminal, or keep `foundry approvals --watch` open in another"
	}
	hint := "keep `foundry approvals --watch` open in a terminal, connect again, and answer there"
	if e.Approval == Never {
		hint = "run `foundry config set approval.policy on-request`, " + hint
	}
	if e.judgement.Rule == nil && e.Approval != Untrusted {
		hint += "; or let shells and editors in unasked with `foundry config set approval.unjudged allow`, " +
			"though no rule sees what they run"
	}
	return hint
}

const (
	answersFile    = "answers.json"
	answersVersion = 1
	maxApproved    = 1000
	maxDenied      = 32
)

// storedAnswers knows commands by their hashes, since an argument may be a secret. The newest come last.
type storedAnswers struct {
	Version  int      `json:"version"`
	Approved []string `json:"approved"`
	// Denied is what commands were last refused, for a caller that comes back to escalate.
	Denied []deniedCommand `json:"denied"`
}

type deniedCommand struct {
	Command string   `json:"command"`
	Denials []Denial `json:"denials"`
}

// answerStore reads and writes, in dir, what is remembered of one command in one folder.
type answerStore struct {
	dir, folder string
	args        []string
}

func (s answerStore) key(topic approvals.Topic, target string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", topic, target, s.folder, s.args)))
}

func (s answerStore) read() (storedAnswers, error) {
	return state.ReadJSONOr(filepath.Join(s.dir, answersFile), answersVersion, storedAnswers{Version: answersVersion})
}

func (s answerStore) update(ctx context.Context, change func(*storedAnswers)) error {
	return state.WithLock(ctx, filepath.Join(s.dir, "answers.lock"), nil, func() error {
		known, err := s.read()
		if err != nil {
			return err
		}
		change(&known)
		known.Approved = known.Approved[max(0, len(known.Approved)-maxApproved):]
		known.Denied = known.Denied[max(0, len(known.Denied)-maxDenied):]
		return state.WriteJSON(filepath.Join(s.dir, answersFile), known)
	})
}

func (s answerStore) approved(q approvals.Question) (bool, error) {
	known, err := s.read()
	return slices.Contains(known.Approved, s.key(q.Topic, q.Target)), err
}

func (s answerStore) approve(ctx context.Context, q approvals.Question) error {
	key := s.key(q.Topic, q.Target)
	return s.update(ctx, func(known *storedAnswers) { known.Approved = append(known.Approved, key) })
}

func (s answerStore) isOwn(entry deniedCommand) bool { return entry.Command == s.key("", "") }

func (s answerStore) setDenials(ctx context.Context, denials []Denial) error {
	if len(denials) == 0 {
		return nil
	}
	for i := range denials {
		denials[i].Message = denials[i].Reason // The message is the command's output.
	}
	return s.update(ctx, func(known *storedAnswers) {
		known.Denied = append(slices.DeleteFunc(known.Denied, s.isOwn), deniedCommand{s.key("", ""), denials})
	})
}

func (s answerStore) lastDenials() ([]Denial, error) {
	known, err := s.read()
	if at := slices.IndexFunc(known.Denied, s.isOwn); at >= 0 {
		return known.Denied[at].Denials, err
	}
	return nil, err
}
