package screen

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// gap stands where a screen has nothing in common with the one before. Lines between the two may never have been drawn.
const gap = "[...]"

// longestHeading is how many rows a program may keep in place above those that scroll.
const longestHeading = 4

// pager finds the lines that a program on the alternate screen scrolls away. Such a program draws each frame over the
// last, so the only sign of scrolling is that the same lines stand higher.
type pager struct {
	// rows and keys are the last frame's. Its first done rows are a heading, or are kept already, as after a person
	// has scrolled back or made the terminal taller.
	rows, keys []string
	done       int
	// kept are the keys of the latest lines that have gone.
	kept []string
	// sideBar is the column from which text has stayed while the rest scrolled, or 0.
	sideBar int
}

// next returns the rows of the last frame that this one has pushed off the top.
func (p *pager) next(rows []string, columns int) (gone []string) {
	// A row is known by its left part, which has no side bar and no scroll bar.
	const longestKey, scrollBar = 72, 4
	keys := make([]string, len(rows))
	for y, row := range rows {
		if y < len(p.rows) && row == p.rows[y] {
			keys[y] = p.keys[y]
		} else {
			keys[y] = leftOf(row, min(longestKey, columns-scrollBar))
		}
	}
	if filled(keys) == 0 {
		return nil
	}
	before, top := p.keys, 0
	for top < min(len(before), len(keys)) && before[top] == keys[top] {
		top++
	}
	// What has stayed in its place, as an input box does, says nothing of scrolling.
	left, come := without(before, keys), without(keys, before)
	if shift, found := align(left[top:], come[top:], 2); found && filled(before[:top]) <= longestHeading {
		p.findSideBar(rows, columns)
		if shift > 0 {
			gone = p.take(shift + covered(before[shift:], keys))
		}
		p.done -= shift
	} else if filled(left) > filled(before)/2 && filled(come) > len(rows)/4 { // another page altogether
		if at, found := align(p.kept, come[top:], filled(come)/2); found {
			p.done = top + len(p.kept) - at
		} else {
			gone, p.done = append(p.take(len(withoutBlankEnd(left))), gap), 0
		}
	}
	p.rows, p.keys = rows, keys
	return gone
}

// take returns the last frame's rows before end that are not done yet.
func (p *pager) take(end int) []string {
	const mostKept = 2000
	if p.done >= end {
		return nil
	}
	p.kept = append(p.kept[max(0, len(p.kept)-mostKept):], p.keys[p.done:end]...)
	taken := p.unkept(p.rows)[:end-p.done]
	p.done = end
	return taken
}

// unkept returns those of a frame's rows that are not done yet, without the side bar if it is still there.
func (p *pager) unkept(rows []string) []string {
	rest := slices.Clone(rows[min(len(rows), p.done):])
	crosses := func(row string) bool { return leftOf(row, p.sideBar) != leftOf(row, p.sideBar-1) }
	if p.sideBar > 0 && !slices.ContainsFunc(rows, crosses) {
		for y, row := range rest {
			rest[y] = leftOf(row, p.sideBar)
		}
	}
	return rest
}

// findSideBar looks for text in the right third that a scroll from the last frame to rows has left where it was.
func (p *pager) findSideBar(rows []string, columns int) {
	const leastRows = 3
	if p.sideBar > columns*2/3 && p.sideBar < columns {
		return
	}
	stayed := map[int]int{}
	for y, row := range rows[:min(len(rows), len(p.rows))] {
		text, right := leftOf(row, columns*2/3), ansi.TruncateLeft(row, columns*2/3, "")
		side := strings.TrimLeft(right, " ")
		if side == right || text == leftOf(p.rows[y], columns*2/3) || !strings.HasSuffix(p.rows[y], right) {
			continue
		}
		start := columns*2/3 + len(right) - len(side)
		if stayed[start]++; stayed[start] == leastRows {
			p.sideBar = start
		}
	}
}

// covered counts the rows of a heading, which lies over lines that would otherwise have scrolled there.
func covered(scrolled, keys []string) (rows int) {
	for y := range min(longestHeading+1, len(scrolled), len(keys)) {
		if scrolled[y] != keys[y] {
			rows = y + 1
		} else if keys[y] != "" {
			return rows
		}
	}
	return 0
}

// align finds the place in old at which lines begin, which may be before its start. Of the lines that then overlap,
// half must be the same, and no fewer than least.
func align(old, lines []string, least int) (best int, found bool) {
	for at := 1 - len(lines); at < len(old); at++ {
		same, overlap := 0, 0
		for y := max(0, at); y < min(len(old), at+len(lines)); y++ {
			if old[y] != "" && lines[y-at] != "" {
				if overlap++; old[y] == lines[y-at] {
					same++
				}
			}
		}
		if same >= least && 2*same >= overlap {
			best, found, least = at, true, same+1
		}
	}
	return best, found
}

// without blanks the rows that others has in the same place.
func without(rows, others []string) []string {
	rest := slices.Clone(rows)
	for y := range min(len(rows), len(others)) {
		if rows[y] == others[y] {
			rest[y] = ""
		}
	}
	return rest
}

func leftOf(row string, column int) string {
	if len(row) <= column {
		return row
	}
	return strings.TrimRight(ansi.Truncate(row, column, ""), " ")
}

func filled(rows []string) (count int) {
	for _, row := range rows {
		if row != "" {
			count++
		}
	}
	return count
}
