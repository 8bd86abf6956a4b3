package mcpserver

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"foundry/credentials"
	"foundry/internal/approvals"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/run"
)

const (
	defaultTimeout = 10 * time.Minute
	maxTimeout     = 24 * time.Hour
	// A client's model reads all that a tool returns, and a message holds it twice.
	defaultOutput = 64 << 10
	maxOutput     = 512 << 10
)

// commandInput is what exec and start_job share.
type commandInput struct {
	inSandbox
	Command  []string         `json:"command,omitempty" jsonschema:"the program and its arguments; give this or script"`
	Script   string           `json:"script,omitempty" jsonschema:"a line for sh -c; give this or command"`
	Cwd      string           `json:"cwd,omitempty" jsonschema:"a folder of the workspace, from its top"`
	Env      config.Variables `json:"env,omitempty" jsonschema:"variables to set for this command"`
	Stdin    string           `json:"stdin,omitempty"`
	ReadOnly bool             `json:"read_only,omitempty" jsonschema:"let it write only to a /tmp of its own"`
}

func (in commandInput) args() []string {
	if in.Script != "" {
		return []string{"sh", "-c", in.Script}
	}
	return in.Command
}

func (in commandInput) variables() (entries []string) {
	for _, name := range slices.Sorted(maps.Keys(in.Env)) {
		entries = append(entries, name+"="+in.Env[name])
	}
	return entries
}

func (in commandInput) describe() (string, []string) {
	return in.Sandbox, append(in.variables(), in.args()...)
}

func (in commandInput) request(s *server) (run.Request, error) {
	request := run.Request{
		Args: in.args(), Env: in.variables(), JudgeEnv: true, Dir: in.Cwd,
		Approval: s.Approval, NoUnconfined: true, Redact: s.Redact,
	}
	if in.ReadOnly {
		request.Level = run.ReadOnly
	}
	if in.Stdin != "" {
		request.Stdin = strings.NewReader(in.Stdin)
	}
	if (in.Script == "") == (len(in.Command) == 0) {
		return request, fault.New(fault.Usage, "give either command or script")
	} else if err := in.Env.Validate(); err != nil {
		return request, fault.New(fault.Usage, "env: %w", err)
	}
	return request, plan.CheckNoSecret(in.Env, credentials.Known(nil, s.host.Getenv))
}

// newRunner asks through `foundry approvals`.
func newRunner(host *record.Host) run.Runner {
	return run.Runner{Ask: func(ctx context.Context, q approvals.Question) (approvals.Answer, error) {
		host.Report.Detail("Asking the user for approval")
		return approvals.Queue{Host: host}.Ask(ctx, q)
	}}
}

type execInput struct {
	commandInput
	TimeoutSeconds uint32 `json:"timeout_seconds,omitempty" jsonschema:"600 by default"`

	MaxOutput uint32 `json:"max_output,omitempty" jsonschema:"bytes kept a stream; 65536 by default, at most 524288"`
}

type execOutput struct {
	run.Result
	Refusal   string        `json:"refusal,omitempty" jsonschema:"why the command was not tried again after a denial"`
	RefusedBy fault.Refuser `json:"refused_by,omitempty" jsonschema:"what caused the refusal: rule, person or nobody"`
}

func timeoutOf(seconds uint32) (time.Duration, error) {
	timeout := cmp.Or(time.Duration(seconds)*time.Second, defaultTimeout)
	if timeout > maxTimeout {
		return 0, fault.New(fault.Usage, "timeout_seconds is at most %.0f", maxTimeout.Seconds())
	}
	return timeout, nil
}

func outputLimitOf(bytes uint32) (int64, error) {
	if bytes > maxOutput {
		return 0, fault.New(fault.Usage, "max_output is at most %d", maxOutput)
	}
	return int64(cmp.Or(bytes, defaultOutput)), nil
}

func (s *server) exec(ctx context.Context, box *record.Sandbox, in execInput) (out execOutput, err error) {
	request, err := in.request(s)
	if err != nil {
		return out, err
	}
	if request.Timeout, err = timeoutOf(in.TimeoutSeconds); err != nil {
		return out, err
	}
	if request.MaxOutput, err = outputLimitOf(in.MaxOutput); err != nil {
		return out, err
	}
	request.Capture, request.Progress = true, box.Host.Report
	if out.Result, err = newRunner(box.Host).Run(ctx, box, request); out.RanDespite(err) && err != nil {
		out.Refusal, out.RefusedBy, err = err.Error(), fault.RefuserOf(err), nil
	}
	return out, err
}
