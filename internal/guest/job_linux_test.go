package guest

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"
)

func textOf(report JobReport) (text string) {
	for _, chunk := range report.Output {
		text += string(chunk.Data)
	}
	return text
}

func TestAJobGoesOnAndTimesOutWithNoClient(t *testing.T) {
	f := newFixture(t)
	f.server.resumeWindow = 0
	cmd, _ := f.script("cat; seq 500000; echo $$ >printed; exit 3")
	cmd.Stdin = strings.NewReader("input\n")
	noisy, err := f.Jobs().Start(t.Context(), cmd, time.Hour)
	check(t, err)
	cmd, _ = f.script("sleep 600")
	late, err := f.Jobs().Start(t.Context(), cmd, 50*time.Millisecond)
	check(t, err)
	f.cut()
	f.pidIn("printed")
	eventually(t, "the ends", func() bool {
		f.server.mu.Lock()
		defer f.server.mu.Unlock()
		return len(f.server.processes) == 0
	})
	read := func(job Job) (text string, report JobReport) {
		for report.End == nil {
			report, err = f.Jobs().Read(t.Context(), job, report.Number)
			check(t, err)
			text += textOf(report)
		}
		return text, report
	}
	_, last := read(late)
	equal(t, "the late one's end", *last.End, JobEnd{TimedOut: true})
	text, last := read(noisy)
	equal(t, "the code", last.End.Code, 3)
	equal(t, "its start", strings.HasPrefix(text, "input\n"+gapNotice), true)
	equal(t, "its end", strings.HasSuffix(text, "\n500000\n") && len(text) < 2*maxSpooled, true)
	_, err = f.Jobs().Read(t.Context(), noisy, last.Number)
	check(t, err)
	equal(t, "it is forgotten", f.server.job(noisy.ID), nil)
}

func TestASpoolLeavesOutAndRepeatsOnlyWholeLines(t *testing.T) {
	s := newSpool(0)
	write := func(stderr bool, text string) {
		_, err := spoolStream{s, stderr}.Write([]byte(text))
		check(t, err)
	}
	write(false, "one\n<")
	first, _ := s.next(0, 0)
	again, _ := s.next(0, 0)
	equal(t, "a report that was lost", fmt.Sprint(textOf(again), again.Number), fmt.Sprint("one\n<", first.Number))
	s.next(first.Number, 0)
	write(true, "<")
	for i := range 60_000 {
		write(i%3 == 0, "out>\n<")
	}
	adopted, _ := s.next(0, 0)
	rest, _ := s.next(adopted.Number, 0)
	streams := map[bool]string{}
	for _, chunk := range append(adopted.Output, rest.Output...) {
		streams[chunk.Stderr] += string(chunk.Data)
	}
	whole := regexp.MustCompile(`^<out>\n` + regexp.QuoteMeta(gapNotice) + `(<out>\n)+<$`)
	equal(t, "stdout", whole.MatchString(streams[false]), true)
	equal(t, "stderr", whole.MatchString(streams[true]), true)
}
