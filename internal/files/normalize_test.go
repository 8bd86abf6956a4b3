package files

import (
	"bytes"
	"strings"
	"testing"
	"testing/iotest"
)

func TestCopyWithLFAtEveryBreakBetweenReads(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "a\r\nb\r\n": "a\nb\n", "a\r\r\n\r": "a\r\n\r", "a\rb\n": "a\rb\n",
	} {
		var got bytes.Buffer
		noError(t, copyWithLF(&got, iotest.OneByteReader(strings.NewReader(text))))
		if got.String() != want {
			t.Errorf("%q: got %q, want %q", text, got.String(), want)
		}
	}
}
