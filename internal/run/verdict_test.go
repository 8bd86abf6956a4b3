package run

import (
	"bytes"
	"io"
	"testing"

	"foundry/compose"
)

func TestTheVerdictIsTakenOutWhereverTheStreamIsCut(t *testing.T) {
	const stream = "foundry:42\nfoundry:7\nerror"
	for cut := range len(stream) {
		var stdout, stderr bytes.Buffer
		v := newVerdict()
		streams := v.intercept(Command{Streams: compose.Streams{Stdout: &stdout, Stderr: &stderr}})
		for i, w := range []io.Writer{streams.Stderr, streams.Stdout, streams.Stderr, streams.Stdout} {
			if _, err := io.WriteString(w, []string{stream[:cut], "early ", stream[cut:], "late"}[i]); err != nil {
				t.Fatal(err)
			}
		}
		if v.pid != 42 || stdout.String() != "early late" || stderr.String() != "foundry:7\nerror" {
			t.Errorf("cut at %d: pid %d, stdout %q, stderr %q", cut, v.pid, &stdout, &stderr)
		}
	}
}
