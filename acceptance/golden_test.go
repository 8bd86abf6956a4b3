//go:build acceptance

package acceptance

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

var update = flag.Bool("update", false, "rewrite the files in the folder golden from what foundry does now")

// wantGolden compares got with a file in the folder golden. Those files hold what scripts rely on, so a change may add
// to them, but not take away or rename.
func (w *world) wantGolden(name, got string) {
	w.t.Helper()
	path := filepath.Join("golden", name)
	if *update {
		check(w.t, os.WriteFile(path, []byte(got), 0o644))
	}
	want, err := os.ReadFile(path)
	check(w.t, err)
	if changes := diff.Diff(path, want, "now", []byte(got)); changes != nil {
		w.t.Errorf("a contract has changed; if that is meant, run this test with -update\n%s", changes)
	}
}

// varying matches what differs from one run to the next, and gives the placeholder for it.
var varying = []struct {
	pattern     *regexp.Regexp
	placeholder string
}{
	{regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)`), "<time>"},
	{regexp.MustCompile(`\b[0-9a-f]{64}\b`), "<digest>"},
	{regexp.MustCompile(`\b[0-9a-f]{40}\b`), "<commit>"},
	{regexp.MustCompile(`\b([0-9a-f]{8}|[0-9a-f]{12}|[0-9a-f]{16})(\b|_)`), "<id>${2}"},
	// YAML quotes an id that happens to look like a number.
	{regexp.MustCompile(`(dev\.foundry\.\w+): "<id>"`), "$1: <id>"},
	{regexp.MustCompile(`"id": "\w+"`), `"id": "<id>"`},
	{regexp.MustCompile(`"commit": "unknown"`), `"commit": "<id>"`},
	{regexp.MustCompile(`\b10\.\d+\.\d+\.\d+`), "<address>"},
	{regexp.MustCompile(`("url": "http://127\.0\.0\.1:)\d+`), "${1}<port>"},
}

// normalize puts placeholders for the ids, times, paths and addresses in text.
func (w *world) normalize(text string) string {
	text = strings.NewReplacer(
		w.dir, "<world>",
		engineAddress(), "<engine>",
		"/tools/"+runtime.GOARCH, "/tools/<cpu>",
		fmt.Sprintf("uid=%d,gid=%d", os.Getuid(), os.Getgid()), "uid=<uid>,gid=<gid>",
		fmt.Sprintf("user: %d:%d", os.Getuid(), os.Getgid()), "user: <uid>:<gid>",
		fmt.Sprintf(`user: "%d:%d"`, os.Getuid(), os.Getgid()), "user: <uid>:<gid>",
	).Replace(text)
	for _, v := range varying {
		text = v.pattern.ReplaceAllString(text, v.placeholder)
	}
	return text
}
