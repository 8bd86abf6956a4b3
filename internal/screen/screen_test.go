package screen

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

const paste, alternate = "\x1b[?2004h", "\x1b[?1049h"

var small = Size{Columns: 30, Rows: 6}

func TestRenderGivesEachRowItsOwnColours(t *testing.T) {
	const text = "\x1b[5;31mone\ntwo\x1b[m \x1b]8;;http://x\x1b\\link\x1b]8;;\a\n\x0eqq\x0f e\u0301 日本\n\n"
	for colour, want := range map[bool][]string{
		false: {"one", "two link", "── e\u0301 日本"},
		true:  {"\x1b[31mone\x1b[m", "\x1b[31mtwo\x1b[m link", "── e\u0301 日本"},
	} {
		if got, err := Render(t.Context(), []byte(text), small, colour); err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
}

func TestOnlyTextAndColoursComeOut(t *testing.T) {
	colours := regexp.MustCompile("\x1b\\[[0-9;:]*m")
	pieces := strings.Split("\x1b \x1b[ \x1b] \x1bP \a \x9b \u009b \u202e \xe6 日 \u0301 a \n \r \t ; ? 0 3 8 52 999 "+
		"2147483647 b c n m h r t u H I J L P S @ \x1b7 \x1b8 \x1b[6n \x1b[8;2;2t \x1b[?2026l "+alternate, " ")
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 20, 200).Draw(t, "text"), "")
		rows, err := Render(t.Context(), []byte(text), small, true)
		var out strings.Builder
		log := &Log{To: &out, Size: small}
		err = errors.Join(err, log.Print(t.Context(), strings.NewReader(paste+text), int64(len(paste+text)), true))
		shown := colours.ReplaceAllString(strings.Join(rows, ""), "") + strings.ReplaceAll(out.String(), "\n", "")
		if err != nil || strings.ContainsFunc(shown, isUnsafe) || strings.ToValidUTF8(shown, "") != shown {
			t.Fatalf("got %q and %v", shown, err)
		}
	})
}

func numbered(from, to int, end string) (text string) {
	for i := from; i <= to; i++ {
		text += fmt.Sprint("line ", i, end)
	}
	return text
}

// frames draws four lines of a conversation from each of tops, between a heading and an input box.
func frames(tops ...int) (text string) {
	for _, top := range tops {
		text += "\x1b[?2026h\x1b[H\x1b[Jtitle\r\n" + numbered(top, top+3, "\r\n") + "> " +
			strings.Repeat("\x1b[m", 200) + "\x1b[?2026l"
	}
	return text
}

func TestLogPrintsWhatAPersonSaw(t *testing.T) {
	long := strings.Repeat("x", 40)
	plain := "\x1b[1m" + long + "\t\r1\x1b[A\n\n\nend"
	for name, c := range map[string]struct{ log, want string }{
		"plain output": {"\x1b[8;6;30;1t" + plain, plain},
		"no output":    {"\x1b[8;6;30;1t", ""},
		"a spinner":    {"make\n" + paste + "ask\r\n1s\r\n\x1b[A\x1b[K2s\r\n\x1b[A\x1b[Kok", "make\nask\nok\n"},
		"scrolling":    {paste + numbered(1, 20, "\r\n"), numbered(1, 20, "\n")},
		"a reprint": {
			paste + numbered(1, 9, "\r\n") + "\x1b[2J\x1b[3J\x1b[H" + numbered(1, 10, "\r\n"), numbered(1, 10, "\n"),
		},
		"a wider terminal":   {"\x1b[8;6;50t\n" + paste + long, "\n" + long + "\n"},
		"a shorter terminal": {paste + numbered(1, 5, "\r\n") + "\x1b[8;3;30tend", numbered(1, 5, "\n") + "end\n"},
		"a title":            {paste + "\x1b]0;✳ title\atext", "text\n"},
		"the alternate screen": {
			alternate + frames(1, 2, 4, 3, 1, 3, 5, 6) + "\x1b[?1049lbye",
			"title\n" + numbered(1, 9, "\n") + ">\nbye\n",
		},
		"a jump": {
			alternate + frames(1, 20),
			"title\n" + numbered(1, 4, "\n") + "[...]\ntitle\n" + numbered(20, 23, "\n") + ">\n",
		},
		"a jump back": {alternate + frames(1, 3, 5, 1, 3, 5, 6), "title\n" + numbered(1, 9, "\n") + ">\n"},
		"a side bar": {
			alternate + strings.ReplaceAll(frames(1, 2, 3), "\r\n", "\x1b[24Gcost\r\n"),
			"title\n" + numbered(1, 6, "\n") + ">\n",
		},
		"a new terminal": {alternate + "old\x1b[8;6;30;1t\x1b[Hnew", "old\nnew\n"},
	} {
		for _, step := range []int{1, len(c.log)} {
			var out strings.Builder
			log := &Log{To: &out, Size: small}
			for length := step; length <= len(c.log); length += step {
				if err := log.read(t.Context(), &out, strings.NewReader(c.log), int64(length)); err != nil {
					t.Fatal(err)
				}
			}
			err := log.Print(t.Context(), strings.NewReader(c.log), int64(len(c.log)), true)
			if err != nil || out.String() != c.want {
				t.Errorf("%s, %d bytes at a time: got %q and %v, want %q", name, step, out.String(), err, c.want)
			}
		}
	}
}

func TestTailCutsOnlyWhatCameBefore(t *testing.T) {
	const text = "a\nb\nc\nd\ne"
	for tail, want := range map[int]string{0: "d\ne", 2: "b\nc\nd\ne", 9: text} {
		var out strings.Builder
		log, file := &Log{To: &out, Size: small, Tail: &tail}, strings.NewReader(text)
		err := errors.Join(log.Print(t.Context(), file, 6, false), log.Print(t.Context(), file, file.Size(), true))
		if err != nil || out.String() != want || log.Incomplete {
			t.Errorf("the last %d: got %q and %v, want %q", tail, out.String(), err, want)
		}
	}
}

func TestFollowerPrintsSettledLinesOnce(t *testing.T) {
	var f follower
	for i, look := range [][2]string{
		{"ask,>", "ask,>"},
		{"ask,1s,>", ""},
		{"ask,,ok,2s,>", ""},
		{"ask,,ok,ok,3s,>", ",ok"},
		{"ask,,ok,ok,>", "ok"},
		{"ask,,ok,ok", ""},
		{"ask,,ok,ok,>,bye", "bye"},
	} {
		if got := strings.Join(f.unprinted(strings.Split(look[0], ","), i == 6), ","); got != look[1] {
			t.Errorf("of %q: got %q, want %q", look[0], got, look[1])
		}
	}
}

func TestFollowingNeverLooksAtHalfAFrame(t *testing.T) {
	const start, end = "\x1b[?2026h\x1b[H\x1b[J", "\x1b[?2026l"
	half := alternate + start + "\x1b[2Hsecond"
	whole := half + "\x1b[Hfirst" + end
	cutOff := whole + start + "first\r\nsecond\r\nthird"
	var out strings.Builder
	log := &Log{To: &out, Size: small}
	for i, text := range []string{half, half, half, whole, whole, cutOff} {
		log.follower.looked = time.Time{}
		if err := log.Print(t.Context(), strings.NewReader(text), int64(len(text)), i == 5); err != nil {
			t.Fatal(err)
		}
	}
	if want := "first\nsecond\nthird\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

// sparse is a file of a terabyte, with text only at its start and its end.
type sparse struct {
	start, end string
	read       int
}

const terabyte = 1 << 40

func (s *sparse) ReadAt(data []byte, offset int64) (int, error) {
	clear(data)
	if offset == 0 {
		copy(data, s.start)
	} else if offset+int64(len(data)) == terabyte {
		copy(data[len(data)-len(s.end):], s.end)
	}
	if s.read += len(data); s.read > skimmed+replayed+chunkSize {
		return 0, io.ErrNoProgress
	}
	return len(data), nil
}

func TestOnlyTheEndOfAHugeLogIsRead(t *testing.T) {
	var out strings.Builder
	log := &Log{To: &out, Size: small, Tail: new(2)}
	file := &sparse{start: paste + "\x1b[8;6;4t", end: "wrong\r\x1b[Kabcdef"}
	err := log.Print(t.Context(), file, terabyte, true)
	if want := "abcd\nef\n"; err != nil || out.String() != want {
		t.Errorf("got %q and %v, want %q", out.String(), err, want)
	}
}

func TestTheHistoryAndTheScreenAreBounded(t *testing.T) {
	text := paste + "first" + strings.Repeat("\n", mostLines+small.Rows) + "\r\x1b[8;99999;3tlast"
	var out strings.Builder
	log := &Log{To: &out, Size: small}
	err := log.Print(t.Context(), strings.NewReader(text), int64(len(text)), true)
	if err != nil || out.String() != "las\nt\n" || !log.Incomplete || log.transcript.Height() != mostRows {
		t.Errorf("got %q and %v, on %d rows", out.String(), err, log.transcript.Height())
	}
	ended, end := context.WithCancel(t.Context())
	end()
	if _, err := Render(ended, []byte(text), small, false); !errors.Is(err, context.Canceled) {
		t.Errorf("after the context's end: %v", err)
	}
}
