package commands

import (
	"strings"
	"time"

	"foundry/internal/timing"
)

// printTimings draws each step where it lay in the whole, on stderr.
func printTimings(env *Env, recorder *timing.Recorder) {
	const width = 36
	spans, total := recorder.Spans()
	column := func(at time.Duration) int { return int(at * width / total) }
	env.printer.Sayf("%-26s %6s %6s", "step", "at ms", "ms")
	for _, span := range spans {
		bar := strings.Repeat(" ", column(span.Start)) + strings.Repeat("=", max(1, column(span.Start+span.Length)-column(span.Start)))
		env.printer.Sayf("%-26s %6d %6d  %s", span.Name, span.Start.Milliseconds(), span.Length.Milliseconds(), bar)
	}
	env.printer.Sayf("%-26s %6s %6d", "total", "", total.Milliseconds())
}
