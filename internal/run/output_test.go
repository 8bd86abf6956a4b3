package run

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestCutFallsBetweenCharacters(t *testing.T) {
	const text = "aé€😀z"
	for limit, want := range []string{"", "a", "a", "aé", "aé", "aé", "aé€", "aé€", "aé€", "aé€", "aé€😀", text, text} {
		for size := 1; size <= len(text); size++ {
			var got strings.Builder
			c := &truncator{to: &got, limit: int64(limit)}
			for chunk := range slices.Chunk([]byte(text), size) {
				if n, err := c.Write(chunk); n != len(chunk) || err != nil {
					t.Fatal(n, err)
				}
			}
			if err := c.flush(); err != nil || got.String() != want || c.cut != (want != text) {
				t.Errorf("limit %d in chunks of %d: got %q, cut %t, %v", limit, size, got.String(), c.cut, err)
			}
		}
	}
}

func TestOutputThatIsCutKeepsItsEndAndItsSize(t *testing.T) {
	long := strings.Repeat("x", 5*maxEnd) + "FAIL"
	for _, c := range []struct {
		text       string
		limit      int64
		start, end string
	}{
		{"abcd", 4, "abcd", ""}, {"abcde", 4, "abcd", "e"}, {"abcdefghij", 4, "abcd", "ghij"},
		{"abc€d", 4, "abc", "€d"}, {"abcd€€", 4, "abcd", "€"},
		{long, 2 * maxEnd, long[:2*maxEnd], long[len(long)-maxEnd:]},
	} {
		request := Request{Args: []string{"cat"}, Stdin: strings.NewReader(c.text), Capture: true, MaxOutput: c.limit}
		got, err := newBench(t, Never, "").run(t, request)
		if err != nil || got.Stdout != c.start || got.StdoutTail != c.end || got.StdoutBytes != int64(len(c.text)) {
			t.Errorf("%.20s: got %.20q, %.20q, %d, %v", c.text, got.Stdout, got.StdoutTail, got.StdoutBytes, err)
		}
	}
}

func TestSuspectedDenials(t *testing.T) {
	for line, want := range map[string]string{
		"touch: cannot touch 'a b': Read-only file system":                "[a b]",
		"mkdir: cannot create directory ‘/x’: Read-only file system":      "[/x]",
		"sh: 1: cannot create /etc/x: Read-only file system":              "[/etc/x]",
		"bash: line 1: /etc/x: Permission denied":                         "[/etc/x]",
		"open /etc/x: read-only file system":                              "[/etc/x]",
		"OSError: [Errno 30] Read-only file system: '/etc/x'":             "[/etc/x]",
		"Error: EROFS: read-only file system, open '/etc/x'":              "[/etc/x]",
		"git@example.com: Permission denied (publickey).":                 "[]",
		"sh: 1: ./build.sh: Permission denied":                            "[]",
		"cat: /etc/x: No such file or directory":                          "[]",
		"ERROR: permission denied for table users; see the sandbox guide": "[]",
	} {
		paths := []string{}
		for _, denial := range (&outputTail{data: []byte(line)}).suspectedDenials() {
			paths = append(paths, denial.Path)
		}
		if got := fmt.Sprint(paths); got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}
