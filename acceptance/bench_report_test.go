//go:build acceptance

package acceptance

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A contender measures one round of its work.
type contender struct {
	name    string
	measure func() float64
}

// samples are one contender's results.
type samples []float64

func (s samples) median() float64 { return slices.Sorted(slices.Values(s))[len(s)/2] }

// String is the median, with the quartiles as its spread.
func (s samples) String() string {
	sorted, quarter := slices.Sorted(slices.Values(s)), len(s)/4
	return fmt.Sprintf("%s (%s-%s)", figure(s.median()), figure(sorted[quarter]), figure(sorted[len(s)-1-quarter]))
}

func figure(value float64) string {
	if value < 20 {
		return fmt.Sprintf("%.1f", value)
	}
	return fmt.Sprintf("%.0f", value)
}

// inTurn runs the contenders one after another, round after round, so that
// whatever else the machine does falls on all alike. The first round only warms up.
func inTurn(rounds int, contenders ...contender) []samples {
	results := make([]samples, len(contenders))
	for round := range rounds + 1 {
		for i, c := range contenders {
			if value := c.measure(); round > 0 {
				results[i] = append(results[i], value)
			}
		}
	}
	return results
}

// versus prints a line for foundry, the first contender, beside each of the others.
func versus(work, unit string, rounds int, contenders ...contender) {
	results := inTurn(rounds, contenders...)
	for i, peer := range contenders[1:] {
		fmt.Printf("| %s | %s %s | %s | %s %s | %.2fx |\n",
			work, results[0], unit, peer.name, results[i+1], unit, results[0].median()/results[i+1].median())
	}
}

func milliseconds(work func()) float64 {
	began := time.Now()
	work()
	return float64(time.Since(began).Microseconds()) / 1000
}

// timed is a contender that runs one command.
func (w *world) timed(name, program string, args ...string) contender {
	return contender{name, func() float64 { return milliseconds(func() { w.must(program, args...) }) }}
}

func (w *world) number(text string) float64 {
	w.t.Helper()
	value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	check(w.t, err)
	return value
}

// generatedRepo makes a repository of 8 kB files, twenty to a folder.
func (w *world) generatedRepo(name string, files, commits, branches int) string {
	w.t.Helper()
	var stream strings.Builder
	add := func(file, version int) {
		var content strings.Builder
		for line := 0; content.Len() < 8000; line++ {
			fmt.Fprintf(&content, "value%d = compute(%d, %d)\n", line, (file+1)*(line+7)*2654435761%1000003, version)
		}
		fmt.Fprintf(&stream, "M 644 inline dir%d/file%d.txt\ndata %d\n%s\n", file/20, file, content.Len(), &content)
	}
	for commit := range commits {
		fmt.Fprintf(&stream, "commit refs/heads/main\nmark :%d\ncommitter T <t@t.test> %d +0000\ndata 6\nchange\n",
			commit+1, 1700000000+commit)
		if add(commit%files, commit); commit == 0 {
			for file := range files {
				add(file, 0)
			}
		}
	}
	for branch := range branches {
		fmt.Fprintf(&stream, "reset refs/heads/topic%d\nfrom :%d\n", branch, branch%commits+1)
	}
	w.must("sh", "-ec", `git init -q "$0"; git -C "$0" fast-import --quiet <"$1"; rm "$1"
		git -C "$0" reset -q --hard; git clone -q --bare "$0" "$0.git"`,
		w.path(name), w.write(name+".stream", stream.String()))
	return w.path(name)
}
