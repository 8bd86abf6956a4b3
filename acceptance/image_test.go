//go:build acceptance

package acceptance

import (
	"testing"

	"foundry/templates"
)

// useOfflineBaseImage makes the default image buildable with no network: apt-get runs
// script, and npm and corepack do nothing. It returns the tag that the build gets.
func (w *world) useOfflineBaseImage(script string) string {
	w.t.Helper()
	base := w.image("cd /usr/local/bin; ln -sf /bin/true npm; ln -sf /bin/true corepack; echo '#!/bin/sh\n" + script + "' >apt-get; chmod +x apt-get")
	w.setenv("FOUNDRY_IMAGE", "")
	w.setenv("FOUNDRY_BUILD_BASE_IMAGE", base)
	w.setenv("FOUNDRY_BUILD_NETWORK", "none")
	_, digest, err := templates.ImageContext(templates.ImageOptions{Base: base})
	check(w.t, err)
	tag := "foundry-sandbox:" + digest
	w.atEnd(func() { w.must("docker", "rmi", "--force", tag) })
	return tag
}

func TestTheDefaultImageIsBuiltOnFirstUseAndOnChange(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	imageOf := func(box sandbox) string { return w.must("docker", "inspect", "--format", "{{.Image}}", box.Container) }

	w.useOfflineBaseImage("echo first >/built")
	first := w.create(repo)
	w.equal("the first image", w.sh(first.Name, "cat /built"), "first")
	w.equal("the image of the next sandbox", imageOf(w.create(repo)), imageOf(first))

	tag := w.useOfflineBaseImage("echo second >/built")
	w.foundry("build")
	built := w.must("docker", "image", "inspect", "--format", "{{.Id}}", tag)
	second := w.create(repo)
	w.equal("the image after a change", imageOf(second)+" "+w.sh(second.Name, "cat /built"), built+" second")
}

func TestAFailedBuildShowsItsReason(t *testing.T) {
	w := newWorld(t)
	w.useOfflineBaseImage("echo the mirror is down; exit 1")
	r := w.try("new", w.repo("app"))
	if r.code != 1 {
		t.Error(r)
	}
	w.contains("the output", r.stderr, "the mirror is down", "hint: ")
	w.wantNothingLeft()
}

func TestAnImageWithoutGitIsRefused(t *testing.T) {
	w := newWorld(t)
	r := w.try("new", w.repo("app"), "--image", w.image("rm /usr/bin/git"))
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
	box := w.create(w.repo("app"), "--copy", "greet")

	w.sh(box.Name, "npm install --global --offline --install-links ./greet; rm -r greet")

	w.equal("the program", w.foundry("exec", box.Name, "--", "greet"), "greetings")
	w.equal("the program in a login shell", w.foundry("exec", box.Name, "--", "bash", "-lc", "greet"), "greetings")
}
