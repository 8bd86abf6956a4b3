package redact

import (
	"cmp"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// frame is what a program puts around the text that it wraps.
const frame = " │┃"

// JoinWrapped joins the rows of a screen between which a value is split, since neither part would be found.
// In doubt it joins, so a value may take in the next row's first word.
func JoinWrapped(rows []string, columns int) (lines []string) {
	head := ""
	for i, row := range rows {
		line := row
		if head != "" {
			line = head + strings.TrimLeft(row, frame)
		}
		head = ""
		for _, end := range wrapPoints(row, columns) {
			head = cmp.Or(head, continued(line[:len(line)-len(row)+end], rows[i+1:]))
		}
		if head == "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// wrapPoints returns where the text of a row may have been wrapped: near the screen's edge, after a hyphen, or in a
// word that fills its box. Text ends with the row, or at a gap, after which there may be a side bar.
func wrapPoints(row string, columns int) (ends []int) {
	const margin, most = 10, 3
	length := 0
	for part := range strings.SplitAfterSeq(row, "  ") {
		length += len(part)
		if strings.Trim(part, frame) == "" {
			continue
		}
		text := strings.TrimRight(row[:length], frame)
		width, oneWord := ansi.StringWidth(text), TrimPartial(strings.TrimLeft(text, frame)) == ""
		if width >= columns-margin || strings.HasSuffix(text, "-") || oneWord && width >= columns/2 {
			ends = append(ends, len(text))
		}
	}
	return ends[max(0, len(ends)-most):]
}

// continued returns start, ready to be joined, if a value goes on from it into the next row, and otherwise "".
func continued(start string, next []string) string {
	// The first two parts of a key may be too short to be found.
	var rest string
	for _, row := range next[:min(2, len(next))] {
		if rest += strings.Trim(row, frame); !strings.HasSuffix(rest, "-") {
			break
		}
	}
	spans := func(f finding) bool { return f.start < len(start) && f.end > len(start) }
	// The number of a card or a phone is wrapped at a space.
	for _, head := range []string{start + " ", start} {
		if slices.ContainsFunc(find([]byte(head+rest)), spans) {
			return head
		}
	}
	return ""
}

// TrimPartial removes from a text that was cut short what may be the start of a value.
func TrimPartial(text string) string {
	data, end := []byte(text), len(text)
	for end > 0 && !separates(data, end-1) {
		end--
	}
	return text[:end]
}
