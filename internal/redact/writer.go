package redact

import (
	"io"
	"slices"
)

const (
	// maxHeld is how long a run without a separator may grow before its start is passed on.
	maxHeld = 64 << 10
	// overlap is what stays held then. It is the longest finding that is sure to be seen whole.
	overlap = 8 << 10
)

// Writer redacts a stream. It holds back the last word until it has seen its end,
// so the result doesn't depend on where the chunks were split.
type Writer struct {
	vault *Vault
	to    io.Writer
	held  []byte
	// passed is the end of what has been passed on, as it came.
	passed []byte
}

// Writer returns a writer that redacts into to. Flush it at the end.
func (v *Vault) Writer(to io.Writer) *Writer { return &Writer{vault: v, to: to} }

func (w *Writer) Write(data []byte) (int, error) {
	before := len(w.held)
	w.held = append(w.held, data...)
	for end := len(w.held); end > before; end-- {
		startsEscape := w.held[end-1] == '\x1b' || w.held[end-1] == '\\'
		if separates(w.held, end-1) && !startsEscape && !endsInColourCode(w.held[:end]) {
			return len(data), w.pass(end, find(w.held[:end]))
		}
	}
	if len(w.held) <= maxHeld {
		return len(data), nil
	}
	end, found := len(w.held)-overlap, find(w.held)
	for i, one := range found {
		if one.start >= end {
			found = found[:i]
			break
		}
		end = max(end, one.end)
	}
	return len(data), w.pass(end, found)
}

// Flush passes on what is held.
func (w *Writer) Flush() error {
	if len(w.held) == 0 {
		return nil
	}
	return w.pass(len(w.held), find(w.held))
}

func (w *Writer) pass(end int, found []finding) error {
	out, err := w.vault.replace(w.passed, w.held[:end], found)
	w.passed = lastBytes(slices.Concat(w.passed, lastBytes(w.held[:end], maxLogin)), maxLogin)
	if w.held = append(w.held[:0], w.held[end:]...); err == nil {
		_, err = w.to.Write(out)
	}
	return err
}
