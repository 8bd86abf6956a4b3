package network

import (
	"encoding/hex"
	"net/url"
	"path"
	"slices"
	"strings"
)

// Within reports whether a path that is still escaped is pattern, or lies below it.
// One that a server might read as leading elsewhere does not.
func Within(pattern, escapedPath string) bool {
	if slices.Contains(looseSegments(escapedPath), "..") {
		return false
	}
	segments := strings.Split(strings.TrimPrefix(escapedPath, "/"), "/")
	for i, segment := range segments {
		if plain, err := url.PathUnescape(segment); err == nil {
			segments[i] = plain
		}
	}
	return under(pattern, segments)
}

// maybeWithin reports whether any server might read a path as pattern, or as lying below it.
func maybeWithin(pattern, escapedPath string) bool {
	pattern = strings.ToLower(pattern)
	loose, decoded := looseSegments(escapedPath), UnescapeFully(escapedPath)
	if slices.Contains(loose, "..") {
		return true
	}
	// Servers disagree on how far a ";" reaches, and on what else makes a segment, which matters to a "*".
	oddSegments := strings.Count(decoded, "/") != strings.Count(escapedPath, "/") ||
		strings.Contains(decoded, `\`) || strings.Contains(decoded, "//") || strings.Contains(decoded+"/", "/./")
	if strings.Contains(decoded, ";") || oddSegments && strings.Contains(pattern, "*") {
		return inOrder(pattern, loose)
	}
	return under(pattern, loose)
}

// LoosePath returns a path as the most forgiving server reads it: decoded, in
// lower case and cleaned. It is for recognising what must be refused.
func LoosePath(escapedPath string) string {
	return path.Clean("/" + strings.Join(looseSegments(escapedPath), "/"))
}

func looseSegments(escapedPath string) (segments []string) {
	isSeparator := func(r rune) bool { return r == '/' || r == '\\' }
	for segment := range strings.FieldsFuncSeq(strings.ToLower(UnescapeFully(escapedPath)), isSeparator) {
		if segment, _, _ = strings.Cut(segment, ";"); segment != "" && segment != "." {
			segments = append(segments, segment)
		}
	}
	return segments
}

// UnescapeFully decodes until no escape is left, as a chain of servers may, and passes over a "%" that starts none.
func UnescapeFully(text string) string {
	plain := make([]byte, 0, len(text))
	for i := range len(text) {
		plain = append(plain, text[i])
		for start := len(plain) - 3; start >= 0 && plain[start] == '%'; start = len(plain) - 3 {
			value, err := hex.DecodeString(string(plain[start+1:]))
			if err != nil {
				break
			}
			plain = append(plain[:start], value...)
		}
	}
	return string(plain)
}

func under(pattern string, segments []string) bool {
	wanted := strings.Split(pattern[1:], "/")
	matches := func(want, got string) bool { return want == got || want == "*" && got != "" }
	return len(segments) >= len(wanted) && slices.EqualFunc(wanted, segments[:len(wanted)], matches)
}

// inOrder reports whether segments holds each that pattern spells out, whatever lies between them.
func inOrder(pattern string, segments []string) bool {
	for want := range strings.SplitSeq(pattern[1:], "/") {
		if want == "*" {
			continue
		}
		at := slices.Index(segments, want)
		if at < 0 {
			return false
		}
		segments = segments[at+1:]
	}
	return true
}
