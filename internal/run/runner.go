package run

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"foundry/internal/approvals"
	"foundry/internal/capture"
	"foundry/internal/cmdrule"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/internal/plan"
	"foundry/internal/project/devcontainer"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/state"
)

// Runner takes commands through the rules, the approvals and the audit log.
type Runner struct {
	// Ask gets a person's answer, or fails with approvals.ErrNobody. Nil is nobody.
	Ask func(context.Context, approvals.Question) (approvals.Answer, error)
	// OverSSH says that the user can pass no flag and has no terminal for a question, which changes the hints.
	OverSSH bool
}

// Place is where commands run, and the policy that holds there.
type Place struct {
	Executor Executor
	// Name stands for the place in questions.
	Name string
	// Workdir is where a command runs if it names no folder.
	Workdir string
	// RecordDir is an existing host-only folder. It holds the audit log and the remembered answers.
	RecordDir string
	// Origin is the repository or folder in which the answer Always holds for a command.
	Origin string
	// NoSandbox says that nothing outlives the command, so that the answer ForSandbox holds for it alone.
	NoSandbox bool

	rules    []cmdrule.Rule
	unjudged cmdrule.Decision
	saveRule func(context.Context, cmdrule.Rule) error
	// whilePaused, if set, runs use while no program that can write the command's files does.
	whilePaused func(ctx context.Context, use func() error) error
}

// Run runs a command in a sandbox, which it starts if needed, under the sandbox's config as it is now.
// A refusal has the code fault.Refused. See Result.RanDespite.
func (r Runner) Run(ctx context.Context, box *record.Sandbox, request Request) (_ Result, err error) {
	if request.Dir, err = InWorkspace(request.Dir); err != nil {
		return Result{}, err
	}
	settings, err := plan.CommandConfig(ctx, box)
	if err != nil {
		return Result{}, err
	}
	// Starting a stopped sandbox is no part of the command's time, and Ctrl-C cancels it.
	if err := sandbox.EnsureRunning(ctx, box); err != nil {
		return Result{}, err
	}
	return r.RunAt(ctx, box.Host, settings, sandboxPlace(box, request), request)
}

// Admit is Run for the session's command, up to its start: the caller starts it, and leaves it running.
func (r Runner) Admit(ctx context.Context, box *record.Sandbox, settings config.Config, args []string) error {
	return r.AdmitFollowUp(ctx, box, settings, args, "")
}

// AdmitFollowUp is Admit for an agent's command that is to get a text. A person who is asked sees that too.
func (r Runner) AdmitFollowUp(
	ctx context.Context, box *record.Sandbox, settings config.Config, args []string, text string,
) error {
	request := Request{Args: args, admitOnly: true, followUp: text}
	_, err := r.RunAt(ctx, box.Host, settings, sandboxPlace(box, request), request)
	return err
}

// RunAt runs a command in any place, under settings. Every command comes through here.
func (r Runner) RunAt(
	ctx context.Context, host *record.Host, settings config.Config, place Place, request Request,
) (Result, error) {
	file, err := state.ConfigFile(host.Getenv)
	if err != nil {
		return Result{}, err
	}
	place.rules, place.saveRule = settings.CommandRules(), config.Editor{Home: host.Home, Path: file}.AddCommand
	place.unjudged = settings.Approval.Unjudged
	request.Approval = cmp.Or(request.Approval, Approval(settings.Approval.Policy))
	request.NoUnconfined = request.NoUnconfined || settings.Approval.Unconfined == cmdrule.Forbid
	return (&execution{Runner: r, place: place, Request: request}).run(ctx)
}

// InWorkspace makes a path absolute as the sandbox sees it, and refuses one outside the workspace.
// A relative path starts at the top of the workspace, and an empty one stays empty.
func InWorkspace(given string) (string, error) {
	if given == "" {
		return "", nil
	}
	dir := path.Clean(given)
	if !path.IsAbs(dir) {
		dir = path.Join(hostpath.Workspace, dir)
	}
	if !state.Within(dir, hostpath.Workspace) {
		return "", fault.New(fault.Refused, "%s is outside the workspace", given).
			Hint("name a folder of the repository, from its top")
	}
	return dir, nil
}

// SetUp is Run for a set-up command, in a sandbox whose lock the caller holds. It fails if the command does.
func (r Runner) SetUp(
	ctx context.Context, box *record.Sandbox, settings config.Config, command devcontainer.Command,
) error {
	shown := command.Args
	if len(shown) == 3 && shown[0] == "sh" {
		shown = shown[2:]
	}
	line, _, _ := strings.Cut(strings.TrimSpace(strings.Join(shown, " ")), "\n")
	box.Host.Report.Step("Running %s: %.100s", command.Label, line)
	tail, lines := &capture.Tail{}, box.Host.Report.Lines(fmt.Sprintf("%.40s", command.Label))
	output := io.MultiWriter(tail, lines)
	request := Request{Args: command.Args, Dir: command.Dir, Stdout: output, Stderr: output, NoRetry: true, setUp: true}
	result, err := r.RunAt(ctx, box.Host, settings, sandboxPlace(box, request), request)
	if lines.Flush(); err != nil {
		return fmt.Errorf("%s: %w", command.Label, err)
	}
	if result.ExitCode == 0 {
		return nil
	}
	hint := "it runs as you, behind the gateway: " +
		"--allow HOST lets it reach a host, and `packages` in the config adds system packages"
	// The audit log may be about to go, with the sandbox.
	if flags := allowFlags(result.Denials); len(flags) > 0 {
		hint = "the gateway refused what " + strings.Join(flags, " ") + " would let it reach"
	}
	return fault.New(sandbox.CodeSetup, "%s (%.100s) failed with exit code %d%s",
		command.Label, line, result.ExitCode, capture.Quote(string(tail.Kept))).Hint("%s", hint)
}

// allowFlags spells out the flags that would lift the latest denials, newest first.
func allowFlags(denials []Denial) (flags []string) {
	const most = 5
	for _, denial := range slices.Backward(denials[max(0, len(denials)-most):]) {
		if flag := "--allow " + denial.Rule; denial.Rule != "" && !slices.Contains(flags, flag) {
			flags = append(flags, flag)
		}
	}
	return flags
}
