package screen

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// pager finds the lines that a program on the alternate screen scrolls away. Such a program draws each frame over the
// last, so the only sign of scrolling is that the same lines stand higher.
type pager struct {
	rows, keys []string
	// back is how far a person has scrolled back, over lines that are kept already.
	back int
}

// next returns the rows of the last frame that this one has pushed off the top.
func (p *pager) next(rows []string, columns int) (gone []string) {
	// A side bar or a scroll bar stays where it is, so rows are known by their left part.
	keys := make([]string, len(rows))
	for y, row := range rows {
		keys[y] = strings.TrimRight(ansi.Truncate(row, columns*2/3, ""), " ")
	}
	before, beforeKeys := p.rows, p.keys
	if p.rows, p.keys = rows, keys; len(before) != len(rows) {
		return nil
	}
	// Rows above top and from bottom on have stayed, as a heading and an input box do.
	top, bottom := 0, len(keys)
	for top < bottom && keys[top] == beforeKeys[top] {
		top++
	}
	for top < bottom && keys[bottom-1] == beforeKeys[bottom-1] {
		bottom--
	}
	shift := findShift(beforeKeys[top:bottom], keys[top:bottom])
	if shift < 0 {
		p.back -= shift
		return nil
	}
	again := min(p.back, shift)
	p.back -= again
	return before[top+again : top+shift]
}

// findShift says by how many rows the lines have moved up. That is all of them if none is left.
func findShift(before, after []string) (best int) {
	most := 0
	for shift := 1 - len(before); shift < len(before); shift++ {
		same := 0
		for y := max(0, shift); y < min(len(before), len(before)+shift); y++ {
			if before[y] != "" && before[y] == after[y-shift] {
				same++
			}
		}
		if same > most {
			best, most = shift, same
		}
	}
	return best
}
