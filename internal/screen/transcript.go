package screen

import (
	"bytes"
	"context"
	"fmt"
	"slices"
)

// mostLines is as many as a session's tmux keeps. mostBytes bounds their text.
const mostLines, mostBytes = 50_000, 16 << 20

// transcript replays an interactive program's output, and keeps the lines that leave the screen.
type transcript struct {
	terminal
	partial []byte

	history []string
	bytes   int
	// earlier counts the lines of history that programs before this one wrote, and that it can't clear.
	earlier int
	// cut says that history has lost its start.
	cut bool

	// pager is set while the alternate screen is in use.
	pager *pager
	// drawn counts the bytes since the pager last looked, and inFrame says that the program is halfway through drawing.
	drawn   int
	inFrame bool
}

func newTranscript(size Size, alternate bool) *transcript {
	t := &transcript{terminal: newTerminal(size, false)}
	t.begin(alternate)
	return t
}

// write holds back a frame that has not ended. Half of one lacks lines, which a follower would then print out of order.
func (t *transcript) write(ctx context.Context, data []byte) error {
	const frameStart, frameEnd, longestFrame = "\x1b[?2026h", "\x1b[?2026l", 256 << 10
	t.partial = slices.Concat(t.partial, data)
	at := bytes.LastIndex(t.partial, []byte(frameStart))
	if at < 0 || len(t.partial)-at > longestFrame || bytes.Contains(t.partial[at:], []byte(frameEnd)) {
		return t.flush(ctx)
	}
	return t.replayUpTo(ctx, at)
}

func (t *transcript) flush(ctx context.Context) error { return t.replayUpTo(ctx, len(t.partial)) }

func (t *transcript) replayUpTo(ctx context.Context, end int) (err error) {
	defer catch(&err)
	data := t.partial
	t.partial = nil
	rest, err := eachToken(ctx, data[:end], t.replay)
	t.partial = data[end-len(rest):]
	return err
}

func (t *transcript) replay(token []byte) {
	c := parseControl(token)
	t.drawn += len(token)
	if size, found := c.size(); found {
		if c.beginsTerminal() {
			t.begin(false)
		}
		t.resize(size)
	} else if on, found := c.alternateScreen(); found {
		if on != (t.pager != nil) {
			t.begin(on)
		}
	} else if on, found := c.mode("2026"); found { // a synchronised update
		t.inFrame = on
		t.betweenFrames()
	} else if _, found := c.mode("25"); found { // the cursor, which programs hide while they draw
		t.betweenFrames()
	} else if c.final == 'J' && c.number(0) == 3 {
		t.clearHistory()
	} else {
		if c.final == 'H' && len(c.numbers) == 0 || c.final == 'J' && c.number(0) == 2 { // home, or a blank screen
			t.betweenFrames()
		}
		t.draw(token)
	}
	if t.ScrollbackLen() == 0 {
		return
	}
	if t.pager == nil {
		for _, cells := range t.Scrollback().Lines() {
			t.keep(t.text(len(cells), cells.At))
		}
	}
	t.ClearScrollback()
}

// betweenFrames passes over frames too small to have scrolled anything away, since a look costs as much as a large one.
func (t *transcript) betweenFrames() {
	const smallFrame = 512
	if t.drawn > smallFrame && !t.inFrame {
		t.turnPage()
	}
}

func (t *transcript) turnPage() {
	if t.drawn = 0; t.pager != nil {
		t.keep(t.pager.next(t.rows(), t.Width())...)
	}
}

// begin starts on a blank screen, and keeps the old one, which a terminal would hide or throw away.
func (t *transcript) begin(alternate bool) {
	t.keep(t.visible()...)
	t.draw([]byte("\x1bc"))
	if t.pager, t.earlier, t.inFrame = nil, len(t.history), false; alternate {
		t.pager = &pager{}
	}
}

// clearHistory is how a program begins to print its whole conversation anew.
func (t *transcript) clearHistory() {
	if t.pager == nil {
		for _, line := range t.history[t.earlier:] {
			t.bytes -= len(line)
		}
		t.history = t.history[:t.earlier]
	}
}

// resize scrolls the cursor's row into the new size, as tmux does. The emulator would cut it off.
func (t *transcript) resize(size Size) {
	t.turnPage()
	if excess := t.CursorPosition().Y + 1 - size.Rows; excess > 0 && t.pager == nil {
		t.draw(fmt.Appendf(nil, "\x1b[%dS", excess))
	}
	t.Resize(size.Columns, size.Rows)
}

func (t *transcript) keep(lines ...string) {
	for _, line := range lines {
		t.history, t.bytes = append(t.history, line), t.bytes+len(line)
	}
	for len(t.history) > mostLines || t.bytes > mostBytes {
		t.bytes -= len(t.history[0])
		t.history, t.earlier, t.cut = t.history[1:], max(0, t.earlier-1), true
	}
}

// visible returns the lines that history lacks. It changes nothing, since the program may be halfway through a frame.
func (t *transcript) visible() []string {
	rows := t.rows()
	if t.pager != nil {
		trial := *t.pager
		gone := trial.next(rows, t.Width())
		rows = slices.Concat(gone, trial.unkept(rows))
	}
	return withoutBlankEnd(rows)
}

func (t *transcript) lines() []string { return withoutBlankEnd(slices.Concat(t.history, t.visible())) }
