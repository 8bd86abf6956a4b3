//go:build acceptance

package acceptance

import (
	"os"
	"strings"
	"testing"
)

func TestRunUnderTheManualsExampleRules(t *testing.T) {
	const page, heading = "commands-policy.md", "Rules and approvals for commands"
	w := newRunWorld(t)
	w.configure("%s", w.example(page, heading, "yaml"))
	w.write("home/app/.venv/bin/activate", `PATH="$PWD/.venv/bin:$PATH"`)
	check(t, os.Chmod(w.write("home/app/.venv/bin/pytest", "#!/bin/sh\necho passed\n"), 0o755))
	w.write("home/app/main.o", "")
	const tests = ". .venv/bin/activate && pytest"
	w.wantExit(w.runConfined(tests+" && rm *.o"), 0, "passed")
	w.equal("the object file", w.readFile("home/app/main.o"), "absent")
	for _, script := range []string{"rm -rf src", "rm -fr src", "rm -r -f src", tests + "; rm src --recursive -f"} {
		w.wantExit(w.runConfined(script), 126, "name the files")
	}
	w.equal("the source", w.readFile("home/app/src/app.txt"), "app\n")
	w.wantExit(w.runConfined("git -C src push"), 126, "prompt git push")

	typed, printed, _ := strings.Cut(w.example(page, heading, "console"), "\n")
	w.equal("the explanation", w.must("sh", "-c", strings.TrimPrefix(typed, "$ ")), strings.TrimSpace(printed))

	w.write("home/app/.foundry.yaml", "approval: {unjudged: forbid}")
	w.wantExit(w.runConfined(tests), 126, "can't be judged")

	w.configure("%s", w.example(page, "Rules", "yaml"))
	w.write("home/app/.foundry.yaml", "approval: {unjudged: allow}\nnetwork: {allow: [site.test]}")
	w.must("sh", "-ec", "git add .foundry.yaml; git commit -qm settings; foundry trust --yes")
	for script, want := range map[string]string{
		tests: "prompt: ", "git push origin -f": "forbid: ", "git push": "allow: ", "find . -delete": "prompt: ",
	} {
		w.contains(script, w.foundry("policy", "check", "--", "sh", "-c", script), want)
	}
}
