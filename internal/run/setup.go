package run

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"foundry/internal/capture"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/project/devcontainer"
	"foundry/internal/record"
)

// CodeSetup is the code of a set-up command that failed.
const CodeSetup fault.Code = "setup_failed"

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
	output := &capture.Tail{Report: box.Host.Report}
	request := Request{Args: command.Args, Dir: command.Dir, Stdout: output, Stderr: output, NoRetry: true, setUp: true}
	result, err := r.RunAt(ctx, box.Host, settings, sandboxPlace(box, request), request)
	if err != nil {
		return fmt.Errorf("%s: %w", command.Label, err)
	}
	if result.ExitCode == 0 {
		return nil
	}
	hint := "it runs as you, with a read-only root, behind the gateway: " +
		"--allow HOST lets it reach a host, and `packages` in the config adds system packages"
	// The audit log is about to go, with the sandbox.
	if flags := allowFlags(result.Denials); len(flags) > 0 {
		hint = "the gateway refused what " + strings.Join(flags, " ") + " would let it reach"
	}
	if command.Dir != "" {
		hint += "; --no-devcontainer leaves it out"
	}
	return fault.New(CodeSetup, "%s (%.100s) failed with exit code %d%s",
		command.Label, line, result.ExitCode, capture.Quote(string(output.Kept))).Hint("%s", hint)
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
