//go:build acceptance

package acceptance

import (
	"fmt"
	"testing"

	"foundry/templates"
)

func TestAnImagesVolumeHidesNoWork(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	w.in(repo).must("sh", "-ec", "echo node_modules >.gitignore; git add .; git commit -qm ignore")
	withVolume := func(target string) string {
		image := w.engine().buildImage("true")
		id := w.must("docker", "create", image)
		w.must("docker", "commit", "--change", "VOLUME "+target, id, image+":volume")
		w.must("docker", "rm", id)
		w.atEnd(func() { w.must("docker", "rmi", image+":volume") })
		return image + ":volume"
	}
	for _, target := range []string{"/workspace/src", "/workspace/notes", "/home/dev/.claude", "/foundry/git/objects"} {
		r := w.try("new", repo, "--json", "--image", withVolume(target))
		w.contains("the refusal", decode[failure](w, r.stdout).Error.Message, "VOLUME at "+target)
		w.wantNothingLeft()
	}
	box := w.create(repo, "--image", withVolume("/workspace/node_modules"))
	w.sh(box.Name, "echo built >node_modules/output")
	w.contains("the report", w.foundry("destroy", "--json", box.Name), `"volumes_dropped": true`)
}

func TestAnImageWhoseShellIsBusyBoxWorks(t *testing.T) {
	w := newWorld(t)
	image := w.engine().buildImage("true")
	id := w.must("docker", "create", image)
	w.must("docker", "cp", "--follow-link", w.must("which", "busybox"), id+":/usr/local/bin/sh")
	w.must("docker", "commit", id, image+":busybox")
	w.must("docker", "rm", id)
	w.atEnd(func() { w.must("docker", "rmi", image+":busybox") })
	box := w.create(w.repo("app"), "--image", image+":busybox")
	w.contains("its shell", w.try("exec", box.Name, "--", "sh", "--help").stderr, "BusyBox")
	w.sh(box.Name, "echo more >>README.md; git commit -qam more")
	w.contains("its work", w.foundry("diff", box.Name), "+more")
	r := w.try("exec", box.Name, "--timeout", "1s", "--", "sh", "-c", "setsid sleep 601 & sleep 602")
	w.equal("a time-out",
		fmt.Sprint(r.code, w.try("exec", box.Name, "--", "pgrep", "-f", "sleep 60[12]").stdout), "124")
}

// useOfflineBaseImage makes the default image buildable with no network: apt-get runs
// script, and corepack does nothing. It returns the tag that the build gets.
func (w *world) useOfflineBaseImage(script string) string {
	w.t.Helper()
	base := w.engine().buildImage("cd /usr/local/bin; ln -sf /bin/true corepack; " +
		"echo '#!/bin/sh\n" + script + "' >apt-get; chmod +x apt-get")
	w.setenv("FOUNDRY_IMAGE", "")
	w.setenv("FOUNDRY_BUILD_BASE_IMAGE", base)
	w.setenv("FOUNDRY_BUILD_NETWORK", "none")
	_, digest, err := templates.DefaultDockerfile(base)
	check(w.t, err)
	tag := "foundry-sandbox:" + digest
	w.atEnd(func() { w.must("docker", "rmi", "--force", tag) })
	return tag
}

func TestTheDefaultImageIsBuiltOnFirstUseAndOnChange(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	imageOf := func(box sandbox) string { return w.engine().imageOf(box.Container) }

	w.useOfflineBaseImage("echo first >/built")
	first := w.create(repo)
	w.equal("the first image", w.sh(first.Name, "cat /built"), "first")
	w.equal("the image of the next sandbox", imageOf(w.create(repo)), imageOf(first))

	tag := w.useOfflineBaseImage("echo second >/built")
	w.offline().foundry("build")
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
