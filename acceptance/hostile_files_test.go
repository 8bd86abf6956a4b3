//go:build acceptance

package acceptance

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// numbered repeats a text, in which THIS stands for the numbers from 1, and LAST for the number before.
func numbered(count int, format string) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(strings.NewReplacer("THIS", fmt.Sprint(i+1), "LAST", fmt.Sprint(i)).Replace(format))
	}
	return text.String()
}

// withMemoryCap returns a view of w whose commands get 1 GB of memory.
func (w *world) withMemoryCap() *world {
	view := *w
	view.prefix = []string{"prlimit", "--data=1000000000"}
	return &view
}

func TestHostileFilesAreRefusedByNameUnderAMemoryCap(t *testing.T) {
	w := newWorld(t)
	const json, spec = ".devcontainer.json", `{"dockerComposeFile": "compose.yaml", "service": "app"}`
	app := "services:\n  app: {image: " + testImage + "}\n"
	long := strings.Repeat("x", 100_000)
	doubling := "A0=xxxxxxxxxx\n" + numbered(9, "ATHIS="+strings.Repeat("${ALAST}", 10)+"\n")
	anchor := "x-a: &a " + long + "\n"
	brackets := strings.Repeat("[", 1_000_000)
	deep := "x-deep: " + strings.Repeat("{a: ", 4000) + "1" + strings.Repeat("}", 4000) + "\n"
	composed := func(text string, more ...string) []string {
		return append([]string{json, spec, "compose.yaml", text}, more...)
	}
	w.setenv("FOUNDRY_IMAGE", "")
	w.configure("image: %s", testImage)
	capped := w.withMemoryCap()

	for i, c := range []struct {
		file, want string
		files      []string
	}{
		{".env", "expands", composed(app, ".env", doubling)},
		{".env", "expands", []string{".foundry.yaml", app, ".env", doubling}},
		{"db.env", "expands", composed(app+"  db: {image: db, env_file: db.env}", "db.env", doubling)},
		{".foundry.yaml", "expands", []string{".foundry.yaml", anchor + "env:\n" + numbered(1000, "  VTHIS: *a\n")}},
		{".foundry.yaml", "expands", []string{".foundry.yaml",
			anchor + "services: {db: {image: db, command: [" + strings.Repeat("*a,", 1000) + "]}}"}},
		{"compose.yaml", "expands", composed(anchor + app + "x-b: [" + strings.Repeat("*a,", 1000) + "]")},
		{"compose.yaml", "expands", composed(app+"x-b: "+strings.Repeat("$A", 50_000), ".env", "A="+long)},
		{"compose.yaml", "expands", composed(app + numbered(3000, "  sTHIS: {extends: s0}\n") +
			"  s0:\n    environment:\n" + numbered(5000, "      - VTHIS=1\n"))},
		{"compose.yaml", "expands", composed(app + numbered(100, "  sTHIS: {image: a, ports: [1-65535]}\n"))},
		{"compose.yaml", "deep", composed(app + deep)},
		{".foundry.yaml", "deep", []string{".foundry.yaml", deep}},
		{"base.yaml", "deep", composed("include: [base.yaml]\n"+app, "base.yaml", deep)},
		{json, "deep", []string{json, brackets}},
		{json, "expands", []string{json, fmt.Sprintf(`{"containerEnv": {"A": %q}, "remoteEnv": {"B": %q}}`,
			long, strings.Repeat("${containerEnv:A}", 50_000))}},
		{".foundry.yaml", "limit is 256", []string{".foundry.yaml", "volumes:\n" + numbered(5000, "- vTHIS\n")}},
		{".dockerignore", "patterns", []string{json, `{"build": {"dockerfile": "Dockerfile"}}`,
			"Dockerfile", "FROM base\nCOPY . /", ".dockerignore", strings.Repeat("?a?\n", 250_000)}},
	} {
		repo := w.project(fmt.Sprint("hostile", i), c.files...)
		for _, flags := range [][]string{{"--dry-run"}, nil} {
			r := capped.try(append([]string{"new", repo}, flags...)...)
			_, message, _ := strings.Cut(r.stderr, "foundry: ")
			if r.code != 1 || !strings.Contains(message, c.file) || !strings.Contains(message, c.want) {
				t.Errorf("case %d %v: want %q of %s, got exit code %d: %.300s",
					i, flags, c.want, c.file, r.code, r.stderr)
			}
		}
	}
	r := capped.try("run", "--settings", w.write("srt.json", brackets), "--", "true")
	if r.code != 125 || !strings.Contains(r.stderr, "srt.json") || !strings.Contains(r.stderr, "deep") {
		t.Errorf("the srt settings: got exit code %d: %.300s", r.code, r.stderr)
	}
	w.wantNothingLeft()

	modest := w.project("modest", composed("x-a: &a {B: '${A1}'}\nservices: {app: {environment: *a}}",
		".env", "A0=x\nA1=${A0}${A0}")...)
	w.equal("a modest file under the same cap", w.sh(capped.create(modest).Name, "echo $B"), "xx")
}

func TestALargeBuildContextTakesNoMemoryBeforeTrust(t *testing.T) {
	w := newWorld(t)
	w.setenv("FOUNDRY_IMAGE", "")
	check(t, os.Truncate(w.write("app/large", ""), 250<<20))
	repo := w.project("app", ".devcontainer.json", `{"build": {"dockerfile": "Dockerfile"}}`,
		"Dockerfile", "FROM base\nCOPY . /")

	r := w.withMemoryCap().try("new", repo, "--dry-run")

	w.wantExit(r, 0, "--trust")
}
