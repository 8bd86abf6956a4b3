package commands

import (
	"fmt"
	"os"
	"sync"

	"golang.org/x/term"

	"foundry/internal/progress"
)

// progressPrinter writes to stderr. On a screen, a tool's own progress shows on
// one line that the next message replaces; elsewhere it is left out.
type progressPrinter struct {
	to    *os.File
	live  bool
	paint func(colour, string) string

	lock     sync.Mutex
	fleeting bool // the cursor is on such a line
	raw      bool // the terminal doesn't return the cursor by itself
}

func (p *progressPrinter) show(event progress.Event) {
	switch event.Kind {
	case progress.Detail:
		p.detail(escape(event.Text))
	case progress.Step:
		p.line(escapeLines(event.Text))
	case progress.Note:
		p.line(p.paint(faint, "note:") + " " + escapeLines(event.Text))
	case progress.Warning:
		p.line(p.paint(yellow, "warning:") + " " + escapeLines(event.Text))
	}
}

func (p *progressPrinter) line(text string) {
	p.lock.Lock()
	defer p.lock.Unlock()
	p.erase()
	if p.raw {
		text += "\r"
	}
	fmt.Fprintln(p.to, text)
}

func (p *progressPrinter) detail(text string) {
	if !p.live {
		return
	}
	width, _, err := term.GetSize(int(p.to.Fd()))
	if err != nil || width < 10 {
		width = helpWidth
	}
	p.lock.Lock()
	defer p.lock.Unlock()
	p.erase()
	fmt.Fprint(p.to, p.paint(faint, "  "+clip(text, width-4)))
	p.fleeting = true
}

func (p *progressPrinter) clear() {
	p.lock.Lock()
	defer p.lock.Unlock()
	p.erase()
}

func (p *progressPrinter) erase() {
	if p.fleeting {
		fmt.Fprint(p.to, "\r\x1b[K")
		p.fleeting = false
	}
}

func (p *progressPrinter) setRaw(raw bool) {
	p.lock.Lock()
	defer p.lock.Unlock()
	p.erase()
	p.raw = raw
}
