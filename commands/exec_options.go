package commands

import (
	"cmp"
	"context"
	"errors"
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

// commandOptions are what exec and run share.
type commandOptions struct {
	command, env     []string
	approval         run.Approval
	level            run.Level
	timeout          time.Duration
	maxOutput        config.Size
	escalate, redact bool
}

func (o *commandOptions) flags(env *Env) []cli.Flag {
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

// request adds the flags, and foundry's streams and signals, to the command.
func (o *commandOptions) request(env *Env, variables []string) run.Request {
	return run.Request{
		Args: o.command, Env: variables, Approval: o.approval, Level: o.level, Escalate: o.escalate, Timeout: o.timeout,
		Capture: env.JSON, MaxOutput: int64(o.maxOutput), Redact: o.redact,
		Stdin: env.streams.In, Stdout: env.streams.Out, Stderr: env.streams.Err, TakeSignals: env.interrupts.divert,
	}
}

// report prints the result as JSON, or else says what the command's own output can't. It returns the exit code.
func (o *commandOptions) report(env *Env, result run.Result, err error) (int, error) {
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
	say := func(format string, args ...any) { env.printer.Sayf("foundry: "+format, args...) }
	sayDenials(env, result.Denials, result.OutOfMemory)
	if result.Truncated {
		say("the output was cut at %s (--max-output); stdout had %d, and stderr %d",
			plural(int(o.maxOutput), "byte"), result.StdoutBytes, result.StderrBytes)
	}
	if result.TimedOut {
		say("the command timed out after %s, and was ended with all that it started", config.Duration(o.timeout))
	}
	return result.ExitCode, err
}

// sayDenials lists what a command was refused, memory included.
func sayDenials(env *Env, denials []run.Denial, outOfMemory bool) {
	say := func(format string, args ...any) { env.printer.Sayf("foundry: "+format, args...) }
	for _, denial := range denials {
		if denial.Suspected {
			say("suspected denial: %s", denial.Message)
		} else {
			say("refused %s: %s", cmp.Or(denial.Host, denial.Path), strings.TrimPrefix(denial.Message, "foundry: "))
		}
	}
	if outOfMemory {
		say("the sandbox ran out of memory, and a process was killed; the limit is resources.memory")
	}
}

// withExitCode makes foundry exit with the code that execute returns, or with the one that stands for its error.
func (o *commandOptions) withExitCode(name string, execute func(context.Context, *Env, []string) (int, error)) runFunc {
	return func(ctx context.Context, env *Env, args []string) error {
		if len(o.command) == 0 {
			return misusef("%s needs a command", name)
		}
		code, err := execute(ctx, env, args)
		if errors.As(err, new(misuse)) {
			return err
		} else if err != nil {
			code = exitCodeOf(err)
		}
		return &exitError{code, err}
	}
}

// exitCodeOf returns the code for a command that foundry has refused or failed to run.
func exitCodeOf(err error) int {
	switch fault.CodeOf(err) {
	case run.CodeNoProgram:
		return exitNoCommand
	case approvals.CodeAborted:
		return exitInterrupted
	case fault.Refused:
		return exitRefused
	}
	return exitOwnError
}
