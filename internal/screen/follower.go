package screen

import "time"

// settleTime is longer than a second, so that a line with a clock in it never settles.
const settleTime = 1200 * time.Millisecond

// follower picks the lines of a changing transcript that are worth printing: each once, and no spinner.
type follower struct {
	// seen counts the lines of the last look by their text, and printed those that are printed.
	seen, printed map[string]int
	looked        time.Time
	// pending is how many more looks may find something.
	pending int
}

// due reports whether it is time for another look.
func (f *follower) due(grown bool) bool {
	if grown {
		f.pending = 2
	}
	if f.pending == 0 || time.Since(f.looked) < settleTime {
		return false
	}
	f.pending, f.looked = f.pending-1, time.Now()
	return true
}

// unprinted returns the lines that the last look saw too, and that are not printed yet. The first and the last look
// don't wait for that. Blank lines can't be told apart, so one comes only before a new line, and never two.
func (f *follower) unprinted(lines []string, last bool) (fresh []string) {
	all := last || f.seen == nil
	seen, printed := map[string]int{}, map[string]int{}
	for i, line := range lines {
		if seen[line]++; line == "" || !all && seen[line] > f.seen[line] {
			continue
		}
		if printed[line]++; printed[line] <= f.printed[line] {
			continue
		}
		if i > 0 && lines[i-1] == "" && len(fresh)+len(f.printed) > 0 {
			fresh = append(fresh, "")
		}
		fresh = append(fresh, line)
	}
	// A line may be out of sight for a while, as behind a dialog.
	const mostOutOfSight = 5000
	if len(f.printed) < len(printed)+mostOutOfSight {
		for line, count := range f.printed {
			printed[line] = max(printed[line], count)
		}
	}
	f.seen, f.printed = seen, printed
	return fresh
}
