// Package redact replaces emails, phone numbers, card numbers and API keys with
// stable tokens, and turns those back that stand for no key. It never stores a key.
package redact

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"

	"foundry/credentials"
)

// wordStart also holds after an escape of a URL's, such as %20. What is found is a pattern's last group, if it has one.
const wordStart = `(?:%[[:xdigit:]]{2}|\b)`

// The patterns are compiled on first use, since few commands redact.
var (
	emailPattern = lazy(`[\pL\d_][\pL\d._%+-]*@(?:[\pL\d-]+\.)+\pL{2,}`)
	keyPattern   = lazy(wordStart + `(` + credentials.TokenPattern() + `)`)
	cardPattern  = lazy(wordStart + `([2-6]\d{3}(?:[ -]\d{4}){3}|3\d{3}[ -]\d{6}[ -]\d{4,5}|[2-6]\d{12,18})\b`)
	phonePattern = lazy(`\+[1-9]\d{0,2}[ .-]?(?:\(\d{1,4}\)[ .-]?)?\d(?:[ .-]?\d){6,11}\b|` +
		`\(\d{3}\)[ -]?\d{3}[ .-]\d{4}\b|\b\d{3}-\d{3}-\d{4}\b|\b\d{3}\.\d{3}\.\d{4}\b`)
)

func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

const kindEmail = "EMAIL"

type finding struct {
	kind       string
	start, end int
}

// separates reports whether no finding can hold the byte at i, so that text can be split after it.
func separates(text []byte, i int) bool {
	c := text[i]
	if c == ' ' {
		return i == 0 || !isDigit(text[i-1]) && text[i-1] != ')'
	}
	return c < 0x80 && !isDigit(c) && (c|0x20 < 'a' || c|0x20 > 'z') && strings.IndexByte("@._%+-()", c) < 0
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// find lists the findings in text, in order.
func find(text []byte) (found []finding) {
	const shortest = len("a@b.cc")
	start := 0
	for i := 0; i <= len(text); i++ {
		if i < len(text) && !separates(text, i) {
			continue
		}
		if i-start >= shortest {
			// The end of a colour code would pass for the first letter.
			start += colourCode(text, start)
			// So would the n of \n, unless the backslash is a path's.
			skipped := escapeCode(text[:i], start)
			inRun := findInRun(text[start+skipped : i])
			if len(inRun) == 0 && skipped > 0 {
				skipped, inRun = 0, findInRun(text[start:i])
			}
			for _, one := range inRun {
				found = append(found, finding{one.kind, start + skipped + one.start, start + skipped + one.end})
			}
		}
		start = i + 1
	}
	return found
}

// escapeCode is the length of the n of \n or the u003c of \u003c, if such an escape goes on at start.
func escapeCode(text []byte, start int) int {
	const unicode = len("u003c")
	switch rest := text[start:]; {
	case start == 0 || text[start-1] != '\\':
	case strings.IndexByte("bfnrt", rest[0]) >= 0:
		return 1
	case rest[0] == 'u' && len(rest) >= unicode && len(bytes.Trim(rest[1:unicode], "0123456789abcdefABCDEF")) == 0:
		return unicode
	}
	return 0
}

// colourCode is the length of "31m" at start, if ESC [ and perhaps other numbers stand before it.
func colourCode(text []byte, start int) int {
	digits := len(text[start:]) - len(bytes.TrimLeft(text[start:], "0123456789"))
	rest := text[start+digits:]
	if len(rest) == 0 || rest[0] != 'm' && rest[0] != 'K' || !endsInColourCode(text[:start]) {
		return 0
	}
	return digits + 1
}

func endsInColourCode(text []byte) bool {
	const longest = 32
	return bytes.HasSuffix(bytes.TrimRight(text[max(0, len(text)-longest):], "0123456789;"), []byte("\x1b["))
}

// findInRun searches text without a separator. Cheap tests spare most runs the patterns.
func findInRun(run []byte) (found []finding) {
	digits := 0
	for _, c := range run {
		if isDigit(c) {
			digits++
		}
	}
	for _, shape := range []struct {
		kind     string
		pattern  func() *regexp.Regexp
		possible bool
	}{
		{kindKey, keyPattern, len(run) >= 15}, {kindEmail, emailPattern, bytes.IndexByte(run, '@') >= 0},
		{"CARD", cardPattern, digits >= 13}, {"PHONE", phonePattern, digits >= 8},
	} {
		if !shape.possible {
			continue
		}
		earlier := found[:len(found):len(found)]
		for _, at := range shape.pattern().FindAllSubmatchIndex(run, -1) {
			at = at[len(at)-2:]
			overlaps := func(other finding) bool { return at[0] < other.end && other.start < at[1] }
			if !slices.ContainsFunc(earlier, overlaps) && (shape.kind != "CARD" || passesLuhn(run[at[0]:at[1]])) {
				found = append(found, finding{shape.kind, at[0], at[1]})
			}
		}
	}
	slices.SortFunc(found, func(a, b finding) int { return a.start - b.start })
	return found
}

func passesLuhn(number []byte) bool {
	sum, double := 0, false
	for _, c := range slices.Backward(number) {
		if isDigit(c) {
			digit := int(c - '0')
			if double {
				digit = digit*2/10 + digit*2%10
			}
			sum, double = sum+digit, !double
		}
	}
	return sum%10 == 0
}

// Finds reports whether text holds anything that would be redacted.
func Finds(text string) bool { return len(find([]byte(text))) > 0 }
