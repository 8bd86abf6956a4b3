package terminal

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"golang.org/x/term"

	"foundry/internal/fault"
	"foundry/internal/progress"
)

// Sayf tells the user something that is not a result, such as the next command to type.
func (p *Printer) Sayf(format string, args ...any) { p.Line(escapeLines(fmt.Sprintf(format, args...))) }

// Warnf tells the user something that they should act on.
func (p *Printer) Warnf(format string, args ...any) {
	progress.Reporter(p.Report).Warn(format, args...)
}

// Error prints err, and its hint if it has one.
func (p *Printer) Error(err error) {
	p.Line(p.PaintErr(Red, "foundry:") + " " + escapeLines(err.Error()))
	if hint := HintFor(err); hint != "" {
		p.Line(p.PaintErr(Faint, "hint:") + " " + escapeLines(hint))
	}
}

// ErrorText is what Error prints, without colours, for a terminal that isn't foundry's.
func ErrorText(err error) string {
	text := "foundry: " + escapeLines(err.Error()) + "\n"
	if hint := HintFor(err); hint != "" {
		text += "hint: " + escapeLines(hint) + "\n"
	}
	return text
}

// HintFor returns the way out of err. A full disk comes first, since it can cause any other error.
func HintFor(err error) string {
	// Docker and git report a full disk only as text.
	said := strings.Contains(strings.ToLower(err.Error()), "no space left on device")
	if said || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return "the disk is full: free some space, for instance with `foundry prune --trash`, and try again"
	}
	return fault.HintOf(err)
}

// Report prints an event. A tool's own progress shows only on a screen, on one line that the next message replaces.
func (p *Printer) Report(event progress.Event) {
	switch event.Kind {
	case progress.Detail:
		p.showProgress(Escape(withoutCodes(event.Text)))
	case progress.Output:
		if !p.ShowsOutput.Load() {
			p.showProgress(Escape(withoutCodes(event.Text)))
			break
		}
		// The indent keeps it from passing for a message of foundry's own.
		p.Line(p.PaintErr(Faint, "  "+EscapeKeepingTabs(withoutCodes(event.Text))))
	case progress.Step:
		p.Line(escapeLines(event.Text))
	case progress.Note:
		p.Line(p.PaintErr(Faint, "note:") + " " + escapeLines(event.Text))
	case progress.Warning:
		p.Line(p.PaintErr(Yellow, "warning:") + " " + escapeLines(event.Text))
	}
}

// Line prints text on stderr. The caller escapes whatever may come from a sandbox.
func (p *Printer) Line(text string) {
	p.stderr.Lock()
	defer p.stderr.Unlock()
	p.eraseProgress()
	if p.stderr.raw {
		text += "\r"
	}
	fmt.Fprintln(p.streams.Err, text)
}

func (p *Printer) showProgress(text string) {
	if !p.streams.IsScreen(p.streams.Err) {
		return
	}
	columns, _ := Size(p.streams.Err)
	p.stderr.Lock()
	defer p.stderr.Unlock()
	p.eraseProgress()
	fmt.Fprint(p.streams.Err, p.PaintErr(Faint, "  "+shorten(text, max(columns-4, 1))))
	p.stderr.onProgress = true
}

// Clear erases the line of progress, if there is one.
func (p *Printer) Clear() {
	p.stderr.Lock()
	defer p.stderr.Unlock()
	p.eraseProgress()
}

func (p *Printer) eraseProgress() {
	if p.stderr.onProgress {
		fmt.Fprint(p.streams.Err, "\r\x1b[K")
		p.stderr.onProgress = false
	}
}

// MakeRaw makes the terminal on stdin pass on every key, Ctrl-C included, until restore is called.
func (p *Printer) MakeRaw() (restore func() error, err error) {
	fd := int(p.streams.In.Fd())
	before, err := term.MakeRaw(fd)
	if err != nil {
		return nil, fmt.Errorf("take over the terminal: %w", err)
	}
	p.setRaw(true)
	return func() error {
		p.setRaw(false)
		return term.Restore(fd, before)
	}, nil
}

func (p *Printer) setRaw(raw bool) {
	p.stderr.Lock()
	defer p.stderr.Unlock()
	p.eraseProgress()
	p.stderr.raw = raw
}
