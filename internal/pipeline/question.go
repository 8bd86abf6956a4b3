package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"foundry/internal/cmdrule"
	"foundry/internal/fault"
	"foundry/internal/redact"
)

// Answer is what a person says to a question.
type Answer string

// The answers.
const (
	Once       Answer = "once"
	ForSandbox Answer = "sandbox"
	Always     Answer = "always"
	// Deny leaves things as they are. Abort also tells the caller to stop what it is doing.
	Deny  Answer = "deny"
	Abort Answer = "abort"
)

// CodeAborted is the code for the answer Abort.
const CodeAborted fault.Code = "aborted"

// ErrNobody means that no person is there to answer.
var ErrNobody = errors.New("nobody is there to answer")

// Topic is what a question asks for.
type Topic string

// The topics.
const (
	AskCommand    Topic = "command"
	AskHost       Topic = "host"
	AskPath       Topic = "path"
	AskWrite      Topic = "write"
	AskUnconfined Topic = "unconfined"
	AskTool       Topic = "tool"
)

// Question is put to a person. Its texts may come from a sandbox.
type Question struct {
	Topic   Topic    `json:"topic"`
	Place   string   `json:"sandbox"`
	Command []string `json:"command"`
	Folder  string   `json:"folder"`
	// Target is the host rule or the path.
	Target string `json:"target,omitempty"`
	Reason string `json:"reason,omitempty"`
	// An unconfined command is shown with the variables that its caller sets, and with the start
	// of piped input. MoreStdin says that the input is longer, or had not ended.
	Variables []string `json:"variables,omitempty"`
	Stdin     string   `json:"stdin,omitempty"`
	MoreStdin bool     `json:"more_stdin,omitempty"`
	// Answers are the valid ones.
	Answers []Answer `json:"answers"`
}

// Wish completes "May it ...?".
func (q Question) Wish() string {
	switch q.Topic {
	case AskHost:
		return "reach " + q.Target
	case AskPath:
		return "write to " + q.Target
	case AskWrite:
		return "write to the workspace"
	case AskUnconfined:
		return "run UNCONFINED on this machine, with all your files and keys"
	default:
		return "run"
	}
}

func (j *job) question(topic Topic, target, reason string) Question {
	q := Question{Topic: topic, Place: j.Place, Command: j.Args, Folder: j.Folder, Target: target, Reason: reason}
	switch {
	case topic == AskUnconfined:
		// A confined command can change what the same words run.
		q.Answers = []Answer{Once, Deny, Abort}
	case topic == AskWrite, topic == AskCommand && !j.canSaveRule():
		q.Answers = []Answer{Once, ForSandbox, Deny, Abort}
	default:
		q.Answers = []Answer{Once, ForSandbox, Always, Deny, Abort}
	}
	return q
}

func (j *job) rule() cmdrule.Rule {
	return cmdrule.Rule{Prefix: j.Args, Decision: cmdrule.Allow, Approved: true, OnlyIn: j.Origin}
}

// canSaveRule keeps a key that was typed as an argument out of the config file.
func (j *job) canSaveRule() bool {
	return j.SaveRule != nil && j.rule().Validate() == nil && !redact.Finds(strings.Join(j.Args, "\n"))
}

// require is consult for a question that the command can't run without.
func (j *job) require(ctx context.Context, q Question) error {
	answer, err := j.consult(ctx, q)
	if err == nil && answer == Deny {
		return fault.New(fault.Refused, "the command was denied")
	}
	return err
}

// consult gets an answer from memory or from a person. Abort is an error.
func (j *job) consult(ctx context.Context, q Question) (Answer, error) {
	if slices.Contains(q.Answers, ForSandbox) && !j.NoSandbox {
		if known, err := j.remembers(q); known || err != nil {
			return Once, err
		}
	}
	need := "the command needs approval to " + q.Wish()
	if q.Reason != "" {
		need += " (" + q.Reason + ")"
	}
	if j.Approval == Never {
		return "", fault.New(fault.Refused, "%s, and the approval policy is never", need).Hint("add --approval on-request to be asked")
	}
	answer, err := Deny, ErrNobody
	if j.Ask != nil {
		answer, err = j.Ask(ctx, q)
	}
	switch {
	case errors.Is(err, ErrNobody):
		return "", fault.New(fault.Refused, "%s, and %w", need, err).Hint("run it on a terminal, or keep `foundry approvals --watch` open in another")
	case err != nil:
		return "", err
	case !slices.Contains(q.Answers, answer):
		return "", fmt.Errorf("%q is not one of the answers %v", answer, q.Answers)
	}
	if err := j.auditAnswer(q, answer); err != nil {
		return "", err
	}
	switch {
	case answer == Abort:
		return "", fault.New(CodeAborted, "the command was aborted")
	case answer == Always && q.Topic == AskCommand:
		err = j.SaveRule(ctx, j.rule())
	case answer == ForSandbox && !j.NoSandbox:
		err = j.remember(ctx, q)
	}
	return answer, err
}
