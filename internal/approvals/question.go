package approvals

import (
	"errors"

	"foundry/internal/fault"
)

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
	// of piped input. MoreStdin says that the input is longer, or had not ended.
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
