package terminal

import (
	"errors"
	"os"
	"strings"
	"testing"
)

func TestOnlyAReaderThatLeftExcusesALostResult(t *testing.T) {
	read, write, err := os.Pipe()
	check(t, err)
	check(t, read.Close())
	printer := NewPrinter(Streams{Out: write, Getenv: os.Getenv})
	if printer.JSON(1); printer.Failure() != nil {
		t.Errorf("to a closed pipe: %v", printer.Failure())
	}
	check(t, write.Close())
	printer = NewPrinter(Streams{Out: write, Getenv: os.Getenv})
	printer.JSON(1)
	if err := printer.Failure(); !errors.Is(err, os.ErrClosed) || strings.Contains(err.Error(), "\n") {
		t.Errorf("to a closed file, want one error: %v", err)
	}
}

func TestPlainTextKeepsEachStateOfAProgressBar(t *testing.T) {
	var out strings.Builder
	plain := NewPlainText(&out)
	for _, part := range []string{"\x1b[3", "1mred\x1b[0m\tok\r\n\r10%\r100%\n", "\x1b]0;title\aend\a"} {
		_, err := plain.Write([]byte(part))
		check(t, err)
	}
	check(t, plain.Flush())
	if want := "red\tok\n10%\n100%\nend\\a\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
