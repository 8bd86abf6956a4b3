package commands

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"foundry/internal/capture"
	"foundry/internal/hostprogram"
	"foundry/internal/record"
	"foundry/internal/review"
	"foundry/internal/run"
	"foundry/internal/terminal"
	"foundry/internal/timing"
	"foundry/worktree/diff"
)

// uiCommands implements ui.Commands. A key runs foundry itself, and so does exactly what the typed command does.
type uiCommands struct {
	env  *Env
	self string
	// end closes the view.
	end context.CancelCauseFunc
}

// reread fails if the sandbox is gone, even if its name now leads to another.
func reread(box *record.Sandbox) (*record.Sandbox, error) {
	now, err := box.Host.Read(box.Name)
	if err == nil && now.ID != box.ID {
		return nil, record.NotFound(box.Name)
	}
	return now, err
}

func (c uiCommands) command(ctx context.Context, box *record.Sandbox, args []string) (*exec.Cmd, error) {
	if box != nil {
		if _, err := reread(box); err != nil {
			return nil, err
		}
	}
	cmd := hostprogram.Command(ctx, nil, c.self, args...)
	// It sifts the PATH by itself, and needs the whole of it to explain a missing program.
	cmd.Env = os.Environ()
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 30 * time.Second // for its rollback
	return cmd, nil
}

func (c uiCommands) Run(ctx context.Context, box *record.Sandbox, stdin string, args ...string) (string, error) {
	cmd, err := c.command(ctx, box, args)
	if err != nil {
		return "", err
	}
	output := &capture.Head{Limit: 64 << 10}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), output, output
	// In a session of its own, neither ssh nor a hook can ask on the view's terminal, and no Ctrl-C there hits it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = cmd.Run()
	return string(output.Bytes()), err
}

func (c uiCommands) Interact(ctx context.Context, box *record.Sandbox, args ...string) error {
	cmd, err := c.command(ctx, box, args)
	if err != nil {
		return err
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.env.streams.In, c.env.streams.Out, c.env.streams.Err
	signals, restore := c.env.interrupts.divert()
	defer restore()
	ended := make(chan error, 1)
	go func() {
		err := cmd.Run()
		if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == exitInterrupted {
			err = nil
		} else if ok && ctx.Err() == nil {
			// It has printed its error, which the view would cover.
			restore()
			_, err = c.env.prompter.AskFresh(ctx, "Press Enter to go back.")
		}
		ended <- err
	}()
	for {
		select {
		case err := <-ended:
			return err
		case received := <-signals:
			// Ctrl-C is for the command alone.
			if received == syscall.SIGTERM || received == syscall.SIGHUP {
				c.end(errInterrupted)
			}
		}
	}
}

func (uiCommands) FollowScreen(ctx context.Context, box *record.Sandbox, show func(string)) (err error) {
	peeker := run.NewPeeker(box, run.PeekOptions{Colour: true})
	defer func() { err = errors.Join(err, peeker.Close()) }()
	for err == nil {
		var screen run.Screen
		if screen, err = peeker.Peek(ctx); err == nil {
			show(strings.Join(append(screen.Lines, terminal.Escape(screen.Note)), "\n"))
			err = timing.Sleep(ctx, time.Second)
		}
	}
	return err
}

// FollowDiff looks at the files less often the longer a look takes.
func (c uiCommands) FollowDiff(ctx context.Context, box *record.Sandbox, show func(string)) error {
	const soonest, latest, factor = 2 * time.Second, time.Minute, 100
	for shown := "none"; ; {
		box, err := reread(box)
		if err != nil {
			return err
		}
		began := time.Now()
		head, err := box.Files().Head(ctx)
		if err != nil {
			return err
		}
		pause := min(max(factor*time.Since(began), soonest), latest)
		if head.Fingerprint != shown {
			found, err := review.Diff(ctx, box, diff.TextPatch)
			if err != nil {
				return err
			}
			shown = head.Fingerprint
			show(renderReview(found, c.env.printer.Paint))
		}
		if err := timing.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// renderReview puts the warnings first, since a pane may never be scrolled to its end.
func renderReview(found diff.Review, paint terminal.Painter) (text string) {
	for _, warning := range found.Warnings {
		text += paint(terminal.Yellow, "warning: "+terminal.Escape(warning)) + "\n"
	}
	for _, risk := range found.Risks {
		text += paint(terminal.Yellow, "read closely: "+terminal.Escape(risk.Path+": "+risk.Reason)) + "\n"
	}
	if len(found.Committed.Files)+len(found.Uncommitted.Files) == 0 {
		return text + "It has no changes."
	}
	return text + renderDiff("Committed", found.Committed, true, paint) +
		renderDiff("Uncommitted", found.Uncommitted, true, paint)
}
