//go:build acceptance

package acceptance

import (
	"os"
	"path/filepath"
	"strings"
)

// example returns the first block of a language, such as "sh", that a page of docs/ has under a heading.
func (w *world) example(page, heading, language string) string {
	w.t.Helper()
	text, err := os.ReadFile(filepath.Join("../docs", page))
	check(w.t, err)
	_, section, _ := strings.Cut(string(text), "# "+heading+"\n")
	before, block, _ := strings.Cut(section, "\n```"+language+"\n")
	block, _, closed := strings.Cut(block, "\n```\n")
	if !closed || strings.Contains(before, "\n##") {
		w.t.Fatalf("docs/%s has no %s block under the heading %q", page, language, heading)
	}
	return block + "\n"
}
