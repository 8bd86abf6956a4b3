//go:build acceptance

package acceptance

import "testing"

func TestAnImageWithoutGitIsRefused(t *testing.T) {
	w := newWorld(t)
	r := w.try("new", w.repo("app"), "--image", w.engine().buildImage("rm /usr/bin/git"))
	if r.code != 1 {
		t.Error(r)
	}
	w.contains("the message", r.stderr, "git", "hint: ")
	w.wantNothingLeft()
}

func TestGlobalInstallsWorkUnderTheReadOnlyRoot(t *testing.T) {
	w := newWorld(t)
	w.write("greet/package.json", `{"name": "greet", "version": "1.0.0", "bin": "greet.js"}`)
	w.write("greet/greet.js", "#!/usr/bin/env node\nconsole.log('greetings')\n")
	box := w.with("FOUNDRY_ROOT", "read-only").create(w.repo("app"), "--copy", "greet")

	w.sh(box.Name, "npm install --global --offline --install-links ./greet; rm -r greet")

	w.equal("the program", w.foundry("exec", box.Name, "--", "greet"), "greetings")
	w.equal("the program in a login shell", w.foundry("exec", box.Name, "--", "bash", "-lc", "greet"), "greetings")
}
