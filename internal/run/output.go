package run

import (
	"cmp"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"foundry/internal/capture"
	"foundry/internal/fault"
	"foundry/internal/redact"
)

// maxEnd is how much of the end of a stream that was cut is kept, unless its limit is lower.
const maxEnd = 16 << 10

// outputStream passes output through redaction and then a limit, to the caller or into memory.
type outputStream struct {
	head      io.Writer
	redactor  *redact.Writer
	truncator truncator
	captured  strings.Builder
}

func (e *execution) newOutput(to io.Writer) *outputStream {
	s, limit := &outputStream{head: to}, e.MaxOutput
	if e.Capture {
		s.head, limit = &s.captured, cmp.Or(limit, defaultMaxOutput)
	}
	if limit > 0 {
		s.truncator = truncator{to: s.head, limit: limit}
		s.head = &s.truncator
	}
	if e.Capture && e.Progress != nil {
		s.head = io.MultiWriter(s.head, &capture.Tail{Report: e.Progress})
	}
	if e.vault != nil {
		s.redactor = e.vault.Writer(s.head)
		s.head = s.redactor
	}
	return s
}

func (s *outputStream) finish() (err error) {
	if s.redactor != nil {
		err = s.redactor.Flush()
	}
	return errors.Join(err, s.truncator.flush())
}

// kept returns what was captured, the end of what was cut off, and the size of the whole if it had a limit.
func (s *outputStream) kept() (start, end string, size int64) {
	return s.captured.String(), string(s.truncator.end()), s.truncator.size
}

// truncator passes on a number of bytes, less a character that the limit would split.
// It takes the rest too, so that the command runs on to its end.
type truncator struct {
	to          io.Writer
	limit, size int64
	// rest is what hasn't been passed on: the start of a character, or after the cut the latest output.
	rest []byte
	cut  bool
}

func (c *truncator) Write(data []byte) (_ int, err error) {
	passed := c.size - int64(len(c.rest))
	c.size, c.rest = c.size+int64(len(data)), append(c.rest, data...)
	if !c.cut {
		whole := wholeCharacters(c.rest[:min(int64(len(c.rest)), c.limit-passed)])
		_, err = c.to.Write(whole)
		c.rest, c.cut = append(c.rest[:0], c.rest[len(whole):]...), c.size > c.limit
	}
	if len(c.rest) > 2*maxEnd {
		c.rest = append(c.rest[:0], c.rest[len(c.rest)-maxEnd:]...)
	}
	return len(data), err
}

// end overlaps nothing that was passed on.
func (c *truncator) end() []byte {
	if !c.cut {
		return nil
	}
	return fromCharacter(c.rest[max(0, len(c.rest)-int(min(c.limit, maxEnd))):])
}

// wholeCharacters leaves out a last character whose end is missing.
func wholeCharacters(data []byte) []byte {
	for start := len(data) - 1; start >= max(0, len(data)-utf8.UTFMax); start-- {
		if utf8.RuneStart(data[start]) && !utf8.FullRune(data[start:]) {
			return data[:start]
		}
	}
	return data
}

// fromCharacter leaves out a first character whose start is missing.
func fromCharacter(data []byte) []byte {
	for skipped := 1; skipped < utf8.UTFMax && len(data) > 0 && !utf8.RuneStart(data[0]); skipped++ {
		data = data[1:]
	}
	return data
}

func (c *truncator) flush() error {
	if c.cut || len(c.rest) == 0 {
		return nil
	}
	_, err := c.to.Write(c.rest)
	return err
}

// prepareRedaction turns tokens back before the rules see the command.
func (e *execution) prepareRedaction() (err error) {
	if e.admitOnly {
		return nil // The caller runs the words as they are.
	}
	if e.Env, err = redact.Restore(e.place.RecordDir, e.Env); err != nil {
		return err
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
		summary := fault.Summarize(failure)
		if summary.Message = hide(summary.Message); summary.Message != failure.Error() {
			summary.Hint = hide(summary.Hint)
			failure = summary.Err()
		}
	}
	return errors.Join(failure, unstored)
}
