package commands

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"foundry/internal/approvals"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/run"
)

// The exit codes that exec and run have beside their command's.
const (
	exitOwnError  = 125
	exitRefused   = 126
	exitNoCommand = 127
)

// guardOptions are the flags that exec and run share. Both also take --json.
type guardOptions struct {
	approval  run.Approval
	level     run.Level
	escalate  bool
	timeout   time.Duration
	maxOutput config.Size
	redact    bool
}

func (o *guardOptions) flags(env *Env) []cli.Flag {
	return []cli.Flag{
		approvalFlag(&o.approval),
		choice(&o.level, "sandbox",
			"confine the command to `LEVEL`: read-only, workspace-write (the default) or danger-full-access",
			run.ReadOnly, run.WorkspaceWrite, run.FullAccess),
		toggle(&o.escalate, "escalate", "ask a person for more access before the command runs"),
		parsed(&o.timeout, "timeout",
			"end the command, and all that it started, after `DURATION`, such as 90s", parseDuration),
		parsed(&o.maxOutput, "max-output",
			"cut stdout and stderr at `SIZE` each (with --json, 10m by default)", parseMaxOutput),
		toggle(&o.redact, "redact", "replace emails, phone and card numbers and API keys in the output with tokens"),
		env.jsonFlag(),
	}
}

func approvalFlag(dest *run.Approval) cli.Flag {
	return choice(dest, "approval",
		"the `POLICY` for when to ask a person: never (the default), on-failure, on-request or untrusted",
		run.Never, run.OnFailure, run.OnRequest, run.Untrusted)
}

func parseMaxOutput(value string) (config.Size, error) {
	size, err := config.ParseSize(value)
	if err == nil && (size < 1 || size > 1<<30) {
		return 0, fmt.Errorf("%s is not between 1 byte and 1g", value)
	}
	return size, err
}

// request adds the flags, and foundry's streams and signals, to a command.
func (o *guardOptions) request(env *Env, args, variables []string) run.Request {
	return run.Request{
		Args: args, Env: variables, Approval: o.approval, Level: o.level, Escalate: o.escalate, Timeout: o.timeout,
		Capture: env.JSON, MaxOutput: int64(o.maxOutput), Redact: o.redact,
		Stdin: env.streams.In, Stdout: env.streams.Out, Stderr: env.streams.Err, TakeSignals: env.interrupts.divert,
	}
}

// report prints a command's result. Hand what it returns to commandExit.
func (o *guardOptions) report(env *Env, result run.Result, err error) (int, error) {
	if !result.RanDespite(err) {
		return 0, err
	}
	if env.JSON {
		env.printer.JSON(struct {
			run.Result
			Error *jsonError `json:"error,omitempty"`
		}{result, errorJSON(err)})
		return result.ExitCode, cmp.Or(err, env.printer.Failure())
	}
	explainResult(env, result, *o)
	return result.ExitCode, err
}

// explainResult says what the command's own output can't.
func explainResult(env *Env, result run.Result, opts guardOptions) {
	for _, denial := range result.Denials {
		if denial.Suspected {
			env.printer.Sayf("foundry: suspected denial: %s", denial.Message)
		} else {
			why := strings.TrimPrefix(denial.Message, "foundry: ")
			env.printer.Sayf("foundry: refused %s: %s", cmp.Or(denial.Host, denial.Path), why)
		}
	}
	if result.Truncated {
		env.printer.Sayf("foundry: the output was cut at %s (--max-output)", plural(int(opts.maxOutput), "byte"))
	}
	if result.TimedOut {
		env.printer.Sayf("foundry: the command timed out after %s, and was ended with all that it started",
			config.Duration(opts.timeout))
	}
	if result.OutOfMemory {
		env.printer.Sayf("foundry: the sandbox ran out of memory, and a process was killed; " +
			"the limit is resources.memory")
	}
}

// commandExit is how exec and run end.
func commandExit(code int, err error) error {
	switch kind := fault.CodeOf(err); {
	case err == nil:
	case kind == run.CodeNoProgram:
		code = exitNoCommand
	case kind == approvals.CodeAborted:
		code = exitInterrupted
	case kind == fault.Refused:
		code = exitRefused
	default:
		code = exitOwnError
	}
	return &exitError{code, err}
}
