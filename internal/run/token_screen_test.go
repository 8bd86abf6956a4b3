package run

import (
	"slices"
	"strings"
	"testing"

	"foundry/internal/screen"
)

func TestATokenIsReadOffTheScreenAndNeverShown(t *testing.T) {
	const token = "sk-ant-oat01-SECRET_abc-SECRET-defAA"
	for name, drawn := range map[string]string{
		"on one row":         token + "\r\n\r\nKeep it safe.",
		"wrapped":            " \x1b[33m" + token[:20] + "\r\n " + token[20:] + "\x1b[39m\r\n Keep it safe.",
		"over an older text": strings.Repeat("_", 30) + "\r" + token[:19] + "\x1b[1C" + token[20:] + "\r\n",
	} {
		for _, chunk := range []int{1, 7, 1000} {
			var shown strings.Builder
			s := &tokenScreen{to: &shown}
			for part := range slices.Chunk([]byte("\x1b[?25lYour token:\r\n"+drawn+"\x1b[?25h"), chunk) {
				if _, err := s.Write(part); err != nil {
					t.Fatal(err)
				}
			}
			got, err := s.finish(t.Context(), screen.Size{Columns: 40, Rows: 2})
			if text := shown.String(); got != token || err != nil || strings.Contains(text, "SECRET") ||
				!strings.Contains(text, "Your token:") || !strings.Contains(text, "\x1b[?25h") {
				t.Errorf("%s, in chunks of %d: got %q and %v, and showed %q", name, chunk, got, err, text)
			}
		}
	}
}

func TestOutputWithoutAReadableTokenIsShownWhole(t *testing.T) {
	for _, output := range []string{"OAuth error\r\n", "sk-ant-oat01-abc\r\x1b[2K"} {
		var shown strings.Builder
		s := &tokenScreen{to: &shown}
		if _, err := s.Write([]byte(output)); err != nil {
			t.Fatal(err)
		}
		got, err := s.finish(t.Context(), screen.Size{Columns: 40, Rows: 5})
		if got != "" || err != nil || shown.String() != output {
			t.Errorf("%q gave %q and %v, and showed %q", output, got, err, shown.String())
		}
	}
}
