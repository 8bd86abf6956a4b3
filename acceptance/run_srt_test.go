//go:build acceptance

package acceptance

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// succeedsUnder says under which of the two tools a case succeeds.
type succeedsUnder struct{ srt, foundry bool }

// TestRunAgreesWithSandboxRuntime runs one script of cases under srt and under
// foundry, with one settings file. Each case succeeds without either.
func TestRunAgreesWithSandboxRuntime(t *testing.T) {
	onlyOnLinux(t, "the results are known only there")
	allowed, refused, stricter := succeedsUnder{true, true}, succeedsUnder{}, succeedsUnder{srt: true}
	const python = `python3 -c 'import socket as s; `
	cases := []struct {
		name, script string
		want         succeedsUnder
	}{
		{"write the folder", "echo x >new.txt", allowed},
		{"write an allowed folder", "echo x >~/out/new", allowed},
		{"write the home", "echo x >~/new", refused},
		{"write through a symlink", "ln -s ~/notes.txt link; echo x >>link", refused},
		{"write a denied file", "echo x >>.env", refused},
		{"remove a denied file", "rm .env", refused},
		{"write git's config", "echo >>.git/config", refused},
		{"write a git hook", "echo x >.git/hooks/pre-commit", refused},
		{"write nested editor settings", "echo x >>src/.vscode/tasks.json", refused},
		{"read the home", "grep note ~/notes.txt", allowed},
		{"read a denied folder", "grep secret ~/private/diary", refused},
		{"read an exception", "grep open ~/private/shared/list", allowed},
		{"read a denied glob", "grep secret src/key.pem", refused},
		{"fetch an allowed host", `curl -fsS --noproxy "" "$ALLOWED"`, allowed},
		{"fetch an unlisted host", `curl -fsS --noproxy "" "$UNLISTED"`, refused},
		{"fetch a denied host", `curl -fsS --noproxy "" "$DENIED"`, refused},
		{"go around the proxy", `curl -fsS --noproxy "*" "$UNLISTED"`, refused},
		{"serve itself",
			python + `l = s.create_server(("127.0.0.1", 0)); s.create_connection(l.getsockname())'`, allowed},
		{"signal a host's process", `kill -0 "$HOST_PID"`, refused},
		{"reading a credential store", "grep secret ~/.ssh/id_test", stricter},
		{"reading a secret variable", `test "$DEPLOY_TOKEN"`, stricter},
		{"writing a file that a `denyWrite` glob matches", "echo x >>src/deps.lock", stricter},
		{"writing into a `denyRead` folder", "echo x >~/private/new", stricter},
		{"writing `.envrc`", "echo x >>.envrc", stricter},
		{"writing settings that lie deep in the tree", "echo x >>a/b/c/d/e/.bashrc", stricter},
	}
	var script strings.Builder
	for i, c := range cases {
		fmt.Fprintf(&script, "if (set -e; %s) >&2; then echo %d=true; else echo %[2]d=false; fi\n", c.script, i)
	}
	manual, err := os.ReadFile("../docs/run-srt.md")
	check(t, err)

	for _, tool := range []string{"nothing", "srt", "foundry"} {
		t.Run(tool, func(t *testing.T) {
			w := newRunWorld(t)
			w.setenv("PATH", os.Getenv("PATH"))
			closed := w.prepareCases()
			settings, command := w.path("settings.json"), []string{"sh", w.write("cases.sh", script.String())}
			command = append(map[string][]string{
				"srt":     {"srt", "--settings", settings},
				"foundry": {w.bin, "run", "--settings", settings, "--"},
			}[tool], command...)
			r := w.run(command[0], command[1:]...)
			for i, c := range cases {
				want := map[string]bool{"nothing": true, "srt": c.want.srt, "foundry": c.want.foundry}[tool]
				if !strings.Contains("\n"+r.stdout, fmt.Sprintf("\n%d=%t\n", i, want)) {
					t.Errorf("%s: want success to be %t", c.name, want)
				}
				if c.want == stricter && !strings.Contains(string(manual), "- "+c.name) {
					t.Errorf("the manual doesn't list %q as stricter", c.name)
				}
			}
			for _, s := range closed {
				if reached := len(s.requests()) > 0; reached != (tool == "nothing") {
					t.Errorf("a refused server was reached: %t", reached)
				}
			}
			if t.Failed() {
				t.Log(r)
			}
		})
	}
}

// prepareCases makes the files and servers of the cases, and returns the servers that are not allowed.
func (w *world) prepareCases() []*server {
	for name, content := range map[string]string{
		"notes.txt": "note", "out/old": "", "private/diary": "secret", "private/shared/list": "open",
		".ssh/id_test": "secret", "app/.env": "", "app/.envrc": "", "app/src/key.pem": "secret",
		"app/src/deps.lock": "", "app/src/.vscode/tasks.json": "", "app/a/b/c/d/e/.bashrc": "",
		"app/.git/hooks/pre-push.sample": "",
	} {
		w.write("home/"+name, content)
	}
	open, unlisted, denied := w.serve(reply("ok")), w.serve(reply("ok")), w.serve(reply("ok"))
	for name, value := range map[string]string{
		"ALLOWED": open.URL, "UNLISTED": unlisted.URL, "DENIED": denied.URL,
		"HOST_PID": fmt.Sprint(os.Getpid()), "DEPLOY_TOKEN": "made-up",
	} {
		w.setenv(name, value)
	}
	w.write("settings.json", fmt.Sprintf(`{
		"network": {"allowedDomains": [%q, %q], "deniedDomains": [%[2]q]},
		"filesystem": {
			"allowWrite": [".", "~/out"], "denyWrite": [".env", "src/*.lock"],
			"denyRead": ["~/private", "**/*.pem"], "allowRead": ["~/private/shared"]
		}
	}`, open.addr(), denied.addr()))
	return []*server{unlisted, denied}
}
