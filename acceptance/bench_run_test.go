//go:build acceptance

package acceptance

import (
	"fmt"
	"testing"
)

// BenchmarkRunAgain times a project's tests once the caches are full. The round that only warms up fills them.
func BenchmarkRunAgain(b *testing.B) {
	w := makeWorld(b)
	w.setenv("GOTOOLCHAIN", "local")
	w.setenv("GOPROXY", "off")
	both := func(work string, here *world, before func(), command ...string) {
		timed := func(name string, command ...string) contender {
			return contender{name, func() float64 {
				before()
				return milliseconds(func() { here.must("env", command...) })
			}}
		}
		versus(work, "ms", 15, timed("foundry", append([]string{w.bin, "run", "--"}, command...)...),
			timed("without foundry", command...))
	}

	const test = "package hello\n\nimport \"testing\"\n\n" +
		"func TestIt(t *testing.T) {\n\tif Number() < 0 {\n\t\tt.Fail()\n\t}\n}\n"
	hello := w.in(w.project("hello", "go.mod", "module hello\n\ngo 1.22\n", "hello_test.go", test))
	edits := 0
	edit := func() {
		edits++
		w.write("hello/hello.go", fmt.Sprintf("package hello\n\nfunc Number() int { return %d }\n", edits))
	}
	both("a second `go test` under `run`, hello world after an edit", hello, edit, "go", "test", "./...")
	both("a second `go test` under `run`, its result cached", hello, func() {}, "go", "test", "./...")

	repo, registry, count := w.realNPMProject("shop")
	shop := w.in(repo)
	shop.must("env", "npm", "ci", "--no-audit", "--no-fund", "--no-update-notifier",
		"--registry", w.serve(registry).URL, "--replace-registry-host", "always")
	shop.setenv("npm_config_update_notifier", "false")
	both(fmt.Sprintf("a second `npm test` under `run`, Jest and %d packages", count), shop, func() {}, "npm", "test")
}
