package approvals

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/sandbox"
)

// Queue holds the questions of one foundry home.
type Queue struct{ Host *record.Host }

// The kinds of Item.
const (
	KindCommand = "command"
	KindHost    = "host"
)

// Item is a question that is open, or a refusal that no answer could lift. Its JSON is a contract.
type Item struct {
	Kind    string `json:"kind"`
	Sandbox string `json:"sandbox"`
	// Subject is what was asked for, such as a host. It comes from the sandbox.
	Subject string `json:"subject"`
	// Waiting says that a command or a request is held up until the answer comes.
	Waiting bool      `json:"waiting"`
	Count   int       `json:"count"`
	Last    time.Time `json:"last"`
	Reason  string    `json:"reason"`
	Message string    `json:"message,omitempty"`

	// Host and Rule are for KindHost. Rule is the allow rule that would lift the refusal, if one can.
	Host string `json:"host,omitempty"`
	Rule string `json:"rule,omitempty"`

	// ID and Question are unset if no answer could change anything.
	ID       string    `json:"id,omitempty"`
	Question *Question `json:"question,omitempty"`

	// Event is set by Watch. Only an item that is Asked has a Question, and only one that is Answered an Answer.
	Event  Event  `json:"event,omitempty"`
	Answer Answer `json:"answer,omitempty"`
}

// List returns the items of the named sandboxes, or with no name all. Commands come first, so that no number of
// requests from a sandbox can hide them.
func (q Queue) List(ctx context.Context, names []string) ([]Item, error) {
	items, err := q.commandItems(ctx, names)
	if err != nil {
		return nil, err
	}
	boxes, err := q.sandboxes(ctx, names)
	for _, box := range boxes {
		found, unlisted := HostItems(ctx, box)
		items, err = append(items, found...), errors.Join(err, unlisted)
	}
	return items, err
}

// sandboxes returns those of the named sandboxes that exist, or with no name all that aren't damaged.
func (q Queue) sandboxes(ctx context.Context, names []string) ([]*record.Sandbox, error) {
	boxes, err := sandbox.All(ctx, q.Host)
	return slices.DeleteFunc(boxes, func(box *record.Sandbox) bool {
		return !selects(names, box.Name) || len(names) == 0 && box.Damage != nil
	}), err
}

func selects(names []string, name string) bool {
	return len(names) == 0 || slices.Contains(names, name)
}

// Answer answers the open question with this id, and returns it once the answer is in force.
func (q Queue) Answer(ctx context.Context, id string, answer Answer) (Item, error) {
	if name, _, isHost := strings.Cut(id, hostIDSeparator); isHost {
		return q.answerHost(ctx, name, id, answer)
	}
	return q.answerCommand(ctx, id, answer)
}

func (q Question) check(answer Answer) error {
	if !slices.Contains(q.Answers, answer) {
		return fault.New(fault.Usage, "%q is not an answer to that question", answer).
			Hint("its answers are %v", q.Answers)
	}
	return nil
}

func errGone(id string) error {
	return fault.New(fault.NotFound, "no question %q is waiting", id).
		Hint("it may have been answered or given up; `foundry approvals` lists what waits")
}

// Answer is what a person says to a question.
type Answer string

// The answers.
const (
	Once       Answer = "once"
	ForSandbox Answer = "sandbox"
	Always     Answer = "always"
	// Deny leaves things as they are.
	Deny Answer = "deny"
	// Abort is Deny that also tells a command's caller to stop what it is doing.
	Abort Answer = "abort"
	// Never is Deny that also adds a deny rule for a host, in this sandbox and in new ones.
	Never Answer = "never"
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
	Topic   Topic  `json:"topic"`
	Sandbox string `json:"sandbox"`
	// Command is empty for a request to a host: the gateway doesn't know which process made it.
	Command []string `json:"command,omitempty"`
	Folder  string   `json:"folder"`
	// Target is the host rule or the path.
	Target string `json:"target,omitempty"`
	Reason string `json:"reason,omitempty"`
	// An unconfined command is shown with the variables that its caller sets, and with the start
	// of piped input. MoreStdin says that the input is longer, or had not ended. A follow-up counts as input.
	Variables []string `json:"variables,omitempty"`
	Stdin     string   `json:"stdin,omitempty"`
	MoreStdin bool     `json:"more_stdin,omitempty"`
	// Answers are the valid ones.
	Answers []Answer `json:"answers"`
}

// Action completes "It wants to ...".
func (q Question) Action() string {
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
