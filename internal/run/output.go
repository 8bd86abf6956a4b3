package run

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"foundry/internal/redact"
)

// outputStream passes output through redaction and then a limit, to the caller or into memory.
type outputStream struct {
	head      io.Writer
	redactor  *redact.Writer
	truncator *truncator
	captured  strings.Builder
}

func (e *execution) newOutput(to io.Writer) *outputStream {
	s, limit := &outputStream{head: to}, e.MaxOutput
	if e.Capture {
		s.head, limit = &s.captured, cmp.Or(limit, defaultMaxOutput)
	}
	if limit > 0 {
		s.truncator = &truncator{to: s.head, left: limit}
		s.head = s.truncator
	}
	if e.vault != nil {
		s.redactor = e.vault.Writer(s.head)
		s.head = s.redactor
	}
	return s
}

func (s *outputStream) finish(text *string, truncated *bool) (err error) {
	if s.redactor != nil {
		err = s.redactor.Flush()
	}
	if s.truncator != nil {
		err = errors.Join(err, s.truncator.flush())
		*truncated = *truncated || s.truncator.cut
	}
	*text = s.captured.String()
	return err
}

// truncator passes on a number of bytes, less a character that the limit would split.
// It takes the rest too, so that the command runs on to its end.
type truncator struct {
	to   io.Writer
	left int64
	// partial is the start of a character whose end hasn't come yet.
	partial []byte
	cut     bool
}

func (c *truncator) Write(data []byte) (int, error) {
	if c.cut {
		return len(data), nil
	}
	pending := slices.Concat(c.partial, data)
	if int64(len(pending)) > c.left {
		pending, c.cut = pending[:c.left], true
	}
	whole := len(pending)
	for start := whole - 1; start >= max(0, whole-utf8.UTFMax); start-- {
		if utf8.RuneStart(pending[start]) {
			if !utf8.FullRune(pending[start:]) {
				whole = start
			}
			break
		}
	}
	c.left -= int64(whole)
	_, err := c.to.Write(pending[:whole])
	c.partial = pending[whole:]
	return len(data), err
}

func (c *truncator) flush() error {
	if c.cut || len(c.partial) == 0 {
		return nil
	}
	_, err := c.to.Write(c.partial)
	return err
}
