package screen

import (
	"bytes"
	"iter"
	"strconv"
	"unicode/utf8"
)

const (
	escape = 0x1b
	// longestText and longestCode bound the work that one token makes.
	longestText, longestCode = 512, 128
	// longestString bounds a title, a link or a picture.
	longestString = 1 << 20
)

// tokenLength measures the text or the one escape sequence that data begins with. It is 0 if more must come first.
func tokenLength(data []byte) int {
	if data[0] != escape {
		return textLength(data)
	} else if len(data) == 1 {
		return 0
	}
	at, lastInner := 1, byte('/')
	switch data[1] {
	case ']', 'P', 'X', '^', '_', 'k':
		if end := bytes.IndexAny(data[1:], "\a\x1b"); end >= 0 {
			return 1 + end // what ends it is a token of its own, which draws nothing
		} else if len(data) > longestString {
			return len(data)
		}
		return 0
	case '[':
		at, lastInner = 2, '?'
	}
	for ; at < len(data); at++ {
		if data[at] < ' ' || data[at] > '~' || at == longestCode {
			return at
		} else if data[at] > lastInner {
			return at + 1
		}
	}
	return 0
}

// textLength parts no character, and if it can no word, since a letter and its accent must be drawn together.
func textLength(data []byte) int {
	text := data[:min(len(data), longestText)]
	if end := bytes.IndexByte(text, escape); end >= 0 {
		return end
	} else if end := bytes.LastIndexAny(text, " \n"); end >= 0 && len(text) < len(data) {
		return end + 1
	}
	for end := len(text) - 1; end >= max(0, len(text)-utf8.UTFMax); end-- {
		if utf8.RuneStart(text[end]) && !utf8.FullRune(text[end:]) {
			return end
		}
	}
	return len(text)
}

// control is a sequence that begins with ESC [ and has only numbers, after a question mark if it is private.
type control struct {
	private bool
	numbers []byte
	final   byte
}

// parseControl returns the zero control for any other token.
func parseControl(token []byte) control {
	rest, isControl := bytes.CutPrefix(token, []byte("\x1b["))
	if !isControl || len(rest) == 0 || rest[len(rest)-1] < '@' {
		return control{}
	}
	numbers, private := bytes.CutPrefix(rest[:len(rest)-1], []byte("?"))
	if bytes.ContainsFunc(numbers, func(c rune) bool { return c < '0' || c > ';' }) {
		return control{}
	}
	return control{private, numbers, rest[len(rest)-1]}
}

// number returns the control's ith number, or 0.
func (c control) number(i int) int {
	for field := range bytes.SplitSeq(c.numbers, []byte(";")) {
		if i--; i < 0 {
			n, _ := strconv.Atoi(string(field)) // 0 for none, and the largest int for too large a one
			return n
		}
	}
	return 0
}

// mode reports whether the control sets or resets one of the private modes, and which it does.
func (c control) mode(modes ...string) (on, found bool) {
	if !c.private || c.final != 'h' && c.final != 'l' {
		return false, false
	}
	for field := range bytes.SplitSeq(c.numbers, []byte(";")) {
		for _, mode := range modes {
			found = found || string(field) == mode
		}
	}
	return c.final == 'h', found
}

func (c control) alternateScreen() (on, found bool) { return c.mode("1049", "1047", "47") }

// size reads the code with which the guest notes the terminal's size in a log.
func (c control) size() (_ Size, found bool) {
	if c.final != 't' || c.private || c.number(0) != 8 {
		return Size{}, false
	}
	return Size{Columns: c.number(2), Rows: c.number(1)}.Bounded(), true
}

func (c control) beginsTerminal() bool { return c.final == 't' && c.number(3) == 1 }

// controls yields the controls of data that begin with prefix, and where each does.
func controls(data []byte, prefix string) iter.Seq2[int, control] {
	return func(yield func(int, control) bool) {
		for at := 0; ; at++ {
			skipped := bytes.Index(data[at:], []byte(prefix))
			if at += skipped; skipped < 0 || !yield(at, parseControl(data[at:at+tokenLength(data[at:])])) {
				return
			}
		}
	}
}
