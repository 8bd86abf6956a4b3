// Package capture keeps a bounded part of a program's output, for a message. It may not interpret that output, and is
// not an API.
package capture

import (
	"strings"

	"foundry/internal/progress"
)

// Head keeps the first Limit bytes that are written to it, since a sandbox can print without end.
type Head struct {
	Limit int
	kept  []byte
}

func (c *Head) Write(data []byte) (int, error) {
	c.kept = append(c.kept, data[:min(len(data), c.Limit-len(c.kept))]...)
	return len(data), nil
}

// Bytes returns what was kept.
func (c *Head) Bytes() []byte { return c.kept }

// Tail shows a command's progress, and keeps the end of its output.
type Tail struct {
	Report progress.Reporter
	Kept   []byte
}

func (t *Tail) Write(data []byte) (int, error) {
	t.Report.Detail(string(data))
	t.Kept = append(t.Kept, data...)
	t.Kept = t.Kept[max(0, len(t.Kept)-mostQuoted):]
	return len(data), nil
}

const mostQuoted = 8 << 10

// Quote indents the end of a program's output, to follow a message.
func Quote(output string) string {
	const mostLines = 40
	output = output[max(0, len(output)-mostQuoted):]
	lines := strings.FieldsFunc(output, func(c rune) bool { return c == '\n' || c == '\r' })
	return strings.Join(append([]string{""}, lines[max(0, len(lines)-mostLines):]...), "\n  ")
}
