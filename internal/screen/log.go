package screen

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
)

const (
	// replayed is how much of a log's end is drawn, or searched for its last lines.
	replayed = 16 << 20
	// skimmed is how much before that is searched for the terminal's size and modes. So is the log's first chunk.
	skimmed     = 256 << 20
	chunkSize   = 256 << 10
	drawTimeout = 20 * time.Second
)

// Log prints a log that may be growing. The output of plain commands passes through as it is, codes and all. From
// where a program takes over the terminal, the log is replayed, and the lines that result are printed.
type Log struct {
	To io.Writer
	// Size is the terminal's, until the log says otherwise.
	Size Size
	// Tail, if set, is how many lines the first Print may write.
	Tail *int
	// Incomplete says that lines were left out because of a limit.
	Incomplete bool

	offset int64
	// line is plain output that has no newline yet.
	line                   []byte
	interactive, alternate bool
	transcript             *transcript
	follower               follower
}

// Print writes what is new in a log of the given length. Unless it is the last call, it holds back lines that may
// still change.
func (l *Log) Print(ctx context.Context, log io.ReaderAt, length int64, last bool) error {
	if l.Tail == nil {
		return l.print(ctx, l.To, log, length, last)
	}
	var all bytes.Buffer
	err := l.print(ctx, &all, log, length, last)
	tail := lastLines(all.Bytes(), *l.Tail)
	l.Tail, l.Incomplete = nil, l.Incomplete && len(tail) == all.Len()
	_, unwritten := l.To.Write(tail)
	return errors.Join(err, unwritten)
}

func (l *Log) print(ctx context.Context, to io.Writer, log io.ReaderAt, length int64, last bool) error {
	l.offset = min(l.offset, length)
	grown := l.offset < length
	err := l.read(ctx, to, log, length)
	if err == nil && last && len(l.line) > 0 {
		err = l.passOn(to, len(l.line))
	}
	if l.transcript == nil || ctx.Err() != nil {
		return err
	}
	if last && err == nil {
		err = l.transcript.flush(ctx)
	}
	if l.follower.due(grown) || last {
		lines := l.follower.unprinted(l.transcript.lines(), last)
		l.Incomplete = l.Incomplete || l.transcript.cut
		for _, line := range lines {
			if _, unwritten := io.WriteString(to, line+"\n"); unwritten != nil {
				return errors.Join(err, unwritten)
			}
		}
	}
	return err
}

func (l *Log) read(ctx context.Context, to io.Writer, log io.ReaderAt, length int64) error {
	chunk := make([]byte, min(chunkSize, length-l.offset))
	// Plain output has no deadline, as its reader may be a pager.
	var drawing context.Context
	for l.offset < length && ctx.Err() == nil {
		skip := (l.interactive || l.Tail != nil) && length-l.offset > replayed
		if skip && l.offset > 0 {
			l.offset = max(l.offset, length-replayed-skimmed)
		}
		n, err := log.ReadAt(chunk[:min(int64(len(chunk)), length-l.offset)], l.offset)
		if errors.Is(err, io.EOF) {
			length = l.offset + int64(n)
		} else if err != nil {
			return err
		}
		data := chunk[:n]
		if l.offset += int64(n); skip {
			l.skip(data)
			continue
		}
		if !l.interactive {
			if data, err = l.readPlain(to, data); err != nil {
				return err
			} else if !l.interactive {
				continue
			}
		}
		if drawing == nil {
			var cancel context.CancelFunc
			overdue := fmt.Errorf("the rest of the output could not be drawn within %s", drawTimeout)
			drawing, cancel = context.WithTimeoutCause(ctx, drawTimeout, overdue)
			defer cancel()
		}
		if l.transcript == nil {
			l.transcript = newTranscript(l.Size, l.alternate)
		}
		if err := l.transcript.write(drawing, data); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// readPlain passes on whole lines. It returns all from the line in which a program takes over the terminal.
func (l *Log) readPlain(to io.Writer, data []byte) (interactive []byte, err error) {
	l.line = append(l.line, data...)
	end := len(l.line)
	for at, c := range controls(l.line, "\x1b[?") {
		if l.interactive = takesOver(c); l.interactive {
			end = at
			break
		}
	}
	if l.interactive || end <= 2*chunkSize {
		end = bytes.LastIndexByte(l.line[:end], '\n') + 1
	}
	if err = l.passOn(to, end); l.interactive {
		interactive, l.line = l.line, nil
	}
	return interactive, err
}

// takesOver is true of the alternate screen, of bracketed paste, and of the question which keys the terminal can tell
// apart. Programs that have an input line begin with one of those, and a progress bar needs none.
func takesOver(c control) bool {
	alternate, found := c.alternateScreen()
	paste, foundPaste := c.mode("2004")
	return alternate && found || paste && foundPaste || c.private && c.final == 'u'
}

// passOn writes the start of the held output, less the guest's notes of the size.
func (l *Log) passOn(to io.Writer, length int) error {
	var plain []byte
	text, from := l.line[:length], 0
	for at, c := range controls(text, "\x1b[8;") {
		if size, found := c.size(); found {
			l.Size, plain, from = size, append(plain, text[from:at]...), at+tokenLength(text[at:])
		}
	}
	_, err := to.Write(append(plain, text[from:]...))
	l.line = slices.Delete(l.line, 0, length)
	return err
}

// skip notes only what later output depends on.
func (l *Log) skip(data []byte) {
	if t := l.transcript; t != nil {
		l.Size, l.alternate = Size{t.Width(), t.Height()}, t.pager != nil
	}
	l.transcript, l.line, l.Incomplete = nil, nil, true
	for _, prefix := range []string{"\x1b[8;", "\x1b[?1049", "\x1b[?2004"} {
		for _, c := range controls(data, prefix) {
			if size, found := c.size(); found {
				l.Size = size
			} else if on, found := c.alternateScreen(); found {
				l.alternate = on
			}
			l.interactive = l.interactive || takesOver(c)
		}
	}
}

func lastLines(text []byte, count int) []byte {
	start := len(text)
	for ; count > 0 && start > 0; count-- {
		start = bytes.LastIndexByte(text[:start-1], '\n') + 1
	}
	return text[start:]
}
