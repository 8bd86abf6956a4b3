package terminal

import (
	"cmp"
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
	// Narrowest has the width that such a column keeps, if that isn't the usual one.
	Narrowest map[int]int
	// Drop lists the columns that are left out, in this order, while cutting short would not be enough.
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
	const usualNarrowest = 8
	columns, total := make([]table.ColumnConfig, len(t.Headings)), -len(columnGap)
	// spare is what each column can give up, and spared the sum.
	spare, spared := make([]int, len(t.Headings)), 0
	for i, heading := range t.Headings {
		width := text.StringWidth(heading)
		for _, row := range t.Rows {
			width = max(width, text.StringWidth(row[i]))
		}
		columns[i] = table.ColumnConfig{Number: i + 1, WidthMax: width, WidthMaxEnforcer: shorten}
		if total += width + len(columnGap); slices.Contains(t.Shorten, i) {
			spare[i] = max(0, width-cmp.Or(t.Narrowest[i], usualNarrowest))
			spared += spare[i]
		}
	}
	for _, i := range t.Drop {
		if total-spared > room {
			columns[i].Hidden, total = true, total-columns[i].WidthMax-len(columnGap)
			spare[i], spared = 0, spared-spare[i]
		}
	}
	for ; total > room && spared > 0; total, spared = total-1, spared-1 {
		most := slices.Index(spare, slices.Max(spare))
		spare[most]--
		columns[most].WidthMax--
	}
	return columns
}

func shorten(words string, width int) string { return text.Snip(words, width, "…") }
