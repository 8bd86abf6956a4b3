package run

import (
	"context"
	"fmt"
	"strings"
	"time"

	"foundry/internal/capture"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/project/devcontainer"
	"foundry/internal/record"
	"foundry/network/gateway"
)

// CodeSetup is the code of a set-up command that failed.
const CodeSetup fault.Code = "setup_failed"

// keepOutputOpen runs its arguments, and exits with their code. What they leave
// running in the background can go on printing after foundry has stopped reading.
const keepOutputOpen = `exec 3>&1
exit "$(exec 4>&1 >/dev/null; { "$@" 2>&1 3>&- 4>&-; echo $? >&4; } | { exec 4>&- 2>/dev/null; cat >&3 || cat; } &)"`

// SetUp runs a set-up command in a sandbox whose lock the caller holds.
func (Runner) SetUp(ctx context.Context, box *record.Sandbox, settings config.Config, command devcontainer.Command) error {
	shown := command.Args
	if len(shown) == 3 && shown[0] == "sh" {
		shown = shown[2:]
	}
	line, _, _ := strings.Cut(strings.TrimSpace(strings.Join(shown, " ")), "\n")
	box.Host.Report.Step("Running %s: %.100s", command.Label, line)
	output := &capture.Tail{Report: box.Host.Report}
	began := time.Now()
	request := Request{Args: command.Args, Folder: command.Dir, Stdout: output, Stderr: output}
	result, err := RunGuarded(ctx, box, settings, request, func(ctx context.Context, run Command) (ExitStatus, error) {
		run.Args, run.Dir = append([]string{"sh", "-c", keepOutputOpen, "foundry"}, run.Args...), command.Dir
		return attempt(ctx, box, box.Container(), run)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", command.Label, err)
	}
	if result.ExitCode == 0 {
		return nil
	}
	hint := "it runs as you, with a read-only root, behind the gateway: --allow HOST lets it reach a host, and `packages` in the config adds system packages"
	// The audit log is about to go, with the sandbox.
	activity, unread := gatewayd.ReadActivity(ctx, box.Path())
	if unread != nil {
		box.Host.Report.Warn("the hosts that it was refused are unknown: %v", unread)
	}
	if allow := allowFlags(activity.Refusals, began); allow != "" {
		hint = "the gateway refused what" + allow + " would let it reach"
	}
	if command.Dir != "" {
		hint += "; --no-devcontainer leaves it out"
	}
	return fault.New(CodeSetup, "%s (%.100s) failed with exit code %d%s", command.Label, line, result.ExitCode, capture.Quote(string(output.Kept))).Hint("%s", hint)
}

// allowFlags spells out the flags that would lift the latest refusals since a moment.
func allowFlags(refusals []gateway.Refusal, since time.Time) (flags string) {
	const most = 5
	for _, refused := range refusals[:min(len(refusals), most)] {
		if flag := " --allow " + refused.Rule; refused.Rule != "" && !refused.Last.Before(since) && !strings.Contains(flags+" ", flag+" ") {
			flags += flag
		}
	}
	return flags
}
