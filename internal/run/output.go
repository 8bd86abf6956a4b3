package run

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"foundry/internal/fault"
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

// prepareRedaction turns tokens back before the rules see the command.
func (e *execution) prepareRedaction() (err error) {
	if e.admitOnly {
		return nil // The caller runs the words as they are.
	}
	if e.Args, err = redact.Restore(e.place.RecordDir, e.Args); err == nil && e.Redact {
		e.vault, err = redact.Open(e.place.RecordDir)
	}
	return err
}

// redactReport covers what foundry itself says: it quotes the command and its output.
func (e *execution) redactReport(failure error) error {
	if e.vault == nil {
		return failure
	}
	var unstored error
	hide := func(text string) string {
		hidden, err := e.vault.Text(text)
		unstored = errors.Join(unstored, err)
		return hidden
	}
	for i := range e.result.Denials {
		denial := &e.result.Denials[i]
		denial.Message, denial.Path = hide(denial.Message), hide(denial.Path)
	}
	if failure != nil {
		if hidden := hide(failure.Error()); hidden != failure.Error() {
			failure = fault.New(fault.CodeOf(failure), "%s", hidden).Hint("%s", hide(fault.HintOf(failure)))
		}
	}
	return errors.Join(failure, unstored)
}
