package commands

import (
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
)

// table is rows under headings. Its cells are escaped when it is printed.
type table struct {
	headings []string
	rows     [][]string
	// elastic lists the columns that are cut short to fit the screen, or 80 columns.
	elastic []int
	// spare lists the columns that are left out, in this order, while that isn't enough.
	spare []int
	// colours picks a colour for a cell, or "". It may be nil.
	colours func(column int, cell string) colour
}

func (t *table) add(cells ...string) {
	for i, cell := range cells {
		cells[i] = escape(cell)
	}
	t.rows = append(t.rows, cells)
}

func (e *Env) printTable(t table) {
	room := helpWidth
	if width, _, err := term.GetSize(int(e.out.Fd())); err == nil && width > 0 {
		room = width
	}
	e.printf("%s", t.render(room, e.painter(e.out)))
}

func (t table) render(room int, paint func(colour, string) string) string {
	const gap, narrowest = 2, 8
	rows := slices.Concat([][]string{t.headings}, t.rows)
	widths := make([]int, len(t.headings))
	total := -gap
	for column := range widths {
		for _, row := range rows {
			widths[column] = max(widths[column], utf8.RuneCountInString(row[column]))
		}
		total += widths[column] + gap
	}
	for ; total > room && len(t.elastic) > 0; total-- {
		widest := slices.MaxFunc(t.elastic, func(a, b int) int { return widths[a] - widths[b] })
		if widths[widest] <= narrowest {
			break
		}
		widths[widest]--
	}
	var dropped []int
	for _, column := range t.spare {
		if total > room {
			dropped, total = append(dropped, column), total-widths[column]-gap
		}
	}
	var out strings.Builder
	for i, row := range rows {
		line := ""
		for column, cell := range row {
			if slices.Contains(dropped, column) {
				continue
			}
			cell = clip(cell, widths[column])
			padding := strings.Repeat(" ", widths[column]+gap-utf8.RuneCountInString(cell))
			if i == 0 {
				cell = paint(faint, cell)
			} else if t.colours != nil && t.colours(column, cell) != "" {
				cell = paint(t.colours(column, cell), cell)
			}
			line += cell + padding
		}
		out.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return out.String()
}

func clip(text string, width int) string {
	if letters := []rune(text); len(letters) > width {
		return string(letters[:width-1]) + "…"
	}
	return text
}

// printFields prints one thing's facts, one to a line, less the empty ones.
func (e *Env) printFields(fields [][2]string) {
	width := 0
	for _, field := range fields {
		width = max(width, len(field[0]))
	}
	for _, field := range fields {
		if field[1] != "" {
			e.printf("%-*s  %s\n", width+1, field[0]+":", escape(field[1]))
		}
	}
}
