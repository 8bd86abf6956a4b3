package guest

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestReadLines(t *testing.T) {
	f := newFixture(t)
	long := strings.Repeat("x", 100_000) + "\n"
	path := f.write("text", "one\r\n"+long+"\nfour", 0o644)
	for _, c := range []struct {
		first, last int64
		want        string
	}{{1, 1, "one\r\n"}, {2, 2, long}, {3, 9, "\nfour"}, {5, 9, ""}} {
		lines, err := f.Files(f.dir).ReadLines(t.Context(), path, c.first, c.last, int64(len(long)))
		if err != nil || string(lines.Content) != c.want || lines.Total != 4 {
			t.Errorf("%d to %d: got %.20q of %d lines, %v", c.first, c.last, lines.Content, lines.Total, err)
		}
	}
	for name, want := range map[string]error{"text": ErrTooLarge, "none": ErrNotFound, "..": ErrOutside} {
		if _, err := f.Files(f.dir).ReadLines(t.Context(), f.dir+"/"+name, 1, 2, 100); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
	}
}

func TestList(t *testing.T) {
	f := newFixture(t)
	f.write("b/inner", "", 0o644)
	f.write("a", "12345", 0o644)
	f.write("z", "", 0o644)
	check(t, errors.Join(os.Symlink("/", f.dir+"/c"), syscall.Mkfifo(f.dir+"/d", 0o600), os.Mkdir(f.dir+"/e", 0o700)))
	for name, want := range map[string]string{
		"": "{[{a file 5} {b folder 0} {c symlink 0} {d other 0}] 6}", "/b": "{[{inner file 0}] 1}", "/e": "{[] 0}",
	} {
		folder, err := f.Files(f.dir).List(t.Context(), f.dir+name, 4)
		check(t, err)
		equal(t, "the folder "+name, fmt.Sprint(folder), want)
	}
	for name, want := range map[string]error{"a": ErrNotFolder, "d": ErrNotFolder, "c": ErrOutside, "x": ErrNotFound} {
		if _, err := f.Files(f.dir).List(t.Context(), f.dir+"/"+name, 4); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
	}
}
