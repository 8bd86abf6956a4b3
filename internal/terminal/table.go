package terminal

import (
	"slices"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"
)

// Table is rows under headings.
type Table struct {
	Headings []string
	Rows     [][]string
	// Shorten lists the columns that are cut short when the table is too wide.
	Shorten []int
	// Drop lists the columns that are left out, in this order, while it is still too wide.
	Drop []int
	// Colours picks a colour for a cell. It may be nil.
	Colours func(column int, cell string) Colour
}

// Add appends a row, and escapes its cells.
func (t *Table) Add(cells ...string) {
	for i, cell := range cells {
		cells[i] = Escape(cell)
	}
	t.Rows = append(t.Rows, cells)
}

const columnGap = "  "

// Render returns the table's lines, as far as possible within room columns.
func (t Table) Render(room int, paint Painter) string {
	out := table.NewWriter()
	out.SetStyle(table.Style{Box: table.BoxStyle{PaddingRight: columnGap}})
	out.SuppressTrailingSpaces()
	out.SetColumnConfigs(t.fit(room))
	for i, cells := range slices.Concat([][]string{t.Headings}, t.Rows) {
		var row table.Row
		for column, cell := range cells {
			if i == 0 {
				cell = paint(Faint, cell)
			} else if t.Colours != nil {
				cell = paint(t.Colours(column, cell), cell)
			}
			row = append(row, cell)
		}
		out.AppendRow(row)
	}
	return out.Render() + "\n"
}

// fit chooses the columns' widths, and those to leave out.
func (t Table) fit(room int) []table.ColumnConfig {
	const narrowest = 8
	columns, total := make([]table.ColumnConfig, len(t.Headings)), -len(columnGap)
	for i, heading := range t.Headings {
		width := text.StringWidth(heading)
		for _, row := range t.Rows {
			width = max(width, text.StringWidth(row[i]))
		}
		columns[i] = table.ColumnConfig{Number: i + 1, WidthMax: width, WidthMaxEnforcer: shorten}
		total += width + len(columnGap)
	}
	for ; total > room && len(t.Shorten) > 0; total-- {
		widest := slices.MaxFunc(t.Shorten, func(a, b int) int { return columns[a].WidthMax - columns[b].WidthMax })
		if columns[widest].WidthMax <= narrowest {
			break
		}
		columns[widest].WidthMax--
	}
	for _, i := range t.Drop {
		if total > room {
			columns[i].Hidden, total = true, total-columns[i].WidthMax-len(columnGap)
		}
	}
	return columns
}

func shorten(words string, width int) string { return text.Snip(words, width, "…") }
