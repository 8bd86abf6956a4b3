package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"foundry/compose"
	"foundry/internal/config"
	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/pipeline"
	"foundry/internal/progress"
	"foundry/internal/project/devcontainer"
	"foundry/network/gateway"
)

// CodeSetup is the code of a set-up command that failed.
const CodeSetup fault.Code = "setup_failed"

// setUp readies a new sandbox, which runs and has its files, for its project.
func (p *Plan) setUp(ctx context.Context) error {
	b := p.box
	engine, err := b.Engine(ctx)
	if err != nil {
		return err
	}
	if err := p.checkVolumesIgnored(ctx); err != nil {
		return err
	}
	if err := b.startServices(ctx, engine, true); err != nil {
		return err
	}
	if stages := slices.Concat(p.needs.setup, b.Settings.Needs.Start); len(stages) > 0 {
		// The gateway learns from the record which submodules it may serve.
		if err := b.save(); err != nil {
			return err
		}
		if err := b.runStages(ctx, p.config.Config, stages); err != nil {
			return err
		}
	}
	return b.openForwards(ctx)
}

// openForwards gives each of the project's ports a free one of the host's, unless the user chose one.
func (b *Sandbox) openForwards(ctx context.Context) error {
	if len(b.Settings.Needs.Forwards) == 0 {
		return nil
	}
	chosen, err := gatewayd.ReadPorts(b.Path())
	if err != nil {
		return err
	}
	for _, number := range b.Settings.Needs.Forwards {
		if slices.ContainsFunc(chosen, func(port gatewayd.Port) bool { return port.Sandbox == number }) {
			continue
		}
		port, err := gatewayd.AddPort(ctx, b.Path(), gatewayd.Port{Sandbox: number})
		if err != nil {
			return err
		}
		b.manager.Report.Note("127.0.0.1:%d leads to port %d of %s", port.Host, number, b.Name)
	}
	return nil
}

// setback is a failure that leaves the sandbox itself fit for commands.
type setback struct{ error }

func (s setback) Unwrap() error { return s.error }

func (setback) Is(target error) bool { return target == ErrDegraded }

// resume mends the home, brings back the services, and after a start of the container runs the start commands.
func (b *Sandbox) resume(ctx context.Context, engine *compose.Engine, restarted bool) error {
	err := errors.Join(b.mendHome(ctx), b.startServices(ctx, engine, restarted))
	if err == nil && restarted && len(b.Settings.Needs.Start) > 0 {
		var settings config.Config
		if settings, err = b.CommandConfig(ctx); err == nil {
			err = b.runStages(ctx, settings, b.Settings.Needs.Start)
		}
	}
	if err == nil || ctx.Err() != nil {
		return err
	}
	return setback{fmt.Errorf("%s runs, but %w", b.Name, err)}
}

func (b *Sandbox) runStages(ctx context.Context, settings config.Config, stages []devcontainer.Stage) error {
	for _, stage := range stages {
		group, ctx := errgroup.WithContext(ctx)
		for _, command := range stage {
			group.Go(func() error { return b.manager.Commands.SetUp(ctx, b, settings, command) })
		}
		if err := errors.Join(group.Wait(), crashpoint.At("setup.stage")); err != nil {
			return err
		}
	}
	return nil
}

// keepOutputOpen runs its arguments, and exits with their code. What they leave
// running in the background can go on printing after foundry has stopped reading.
const keepOutputOpen = `exec 3>&1
exit "$(exec 4>&1 >/dev/null; { "$@" 2>&1 3>&- 4>&-; echo $? >&4; } | { exec 4>&- 2>/dev/null; cat >&3 || cat; } &)"`

// SetUp runs a set-up command in a sandbox whose lock the caller holds.
func (Runner) SetUp(ctx context.Context, b *Sandbox, settings config.Config, command devcontainer.Command) error {
	shown := command.Args
	if len(shown) == 3 && shown[0] == "sh" {
		shown = shown[2:]
	}
	line, _, _ := strings.Cut(strings.TrimSpace(strings.Join(shown, " ")), "\n")
	b.manager.Report.Step("Running %s: %.100s", command.Label, line)
	output := &tail{report: b.manager.Report}
	began := time.Now()
	request := pipeline.Request{Args: command.Args, Folder: command.Dir, Stdout: output, Stderr: output}
	result, err := b.runGuarded(ctx, settings, request, func(ctx context.Context, run Run) (Ending, error) {
		run.Args, run.Dir = append([]string{"sh", "-c", keepOutputOpen, "foundry"}, run.Args...), command.Dir
		return b.attempt(ctx, b.Container(), run)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", command.Label, err)
	}
	if result.ExitCode == 0 {
		return nil
	}
	hint := "it runs as you, with a read-only root, behind the gateway: --allow HOST lets it reach a host, and `packages` in the config adds system packages"
	// The audit log is about to go, with the sandbox.
	activity, unread := gatewayd.ReadActivity(ctx, b.Path())
	if unread != nil {
		b.manager.Report.Warn("the hosts that it was refused are unknown: %v", unread)
	}
	if allow := allowFlags(activity.Refusals, began); allow != "" {
		hint = "the gateway refused what" + allow + " would let it reach"
	}
	if command.Dir != "" {
		hint += "; --no-devcontainer leaves it out"
	}
	return fault.New(CodeSetup, "%s (%.100s) failed with exit code %d%s", command.Label, line, result.ExitCode, quoteOutput(string(output.kept))).Hint("%s", hint)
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

// tail shows a command's progress, and keeps the end of its output.
type tail struct {
	report progress.Reporter
	kept   []byte
}

func (t *tail) Write(data []byte) (int, error) {
	t.report.Detail(string(data))
	t.kept = append(t.kept, data...)
	t.kept = t.kept[max(0, len(t.kept)-mostQuoted):]
	return len(data), nil
}

const mostQuoted = 8 << 10

// quoteOutput indents the end of a program's output, to follow a message.
func quoteOutput(output string) string {
	const mostLines = 40
	lines := strings.FieldsFunc(output[max(0, len(output)-mostQuoted):], func(c rune) bool { return c == '\n' || c == '\r' })
	return strings.Join(append([]string{""}, lines[max(0, len(lines)-mostLines):]...), "\n  ")
}
