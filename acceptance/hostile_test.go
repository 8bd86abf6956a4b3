//go:build acceptance

package acceptance

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
)

func TestAnImageRunsOnlyOnceTheFilesAreWritten(t *testing.T) {
	w := newWorld(t)
	victim, repo := w.write("victim", "mine"), w.repo("app")
	// A large checkout is slow. This git gives the image five seconds to get ahead of it.
	slowGit := w.write("bin/git", `#!/bin/sh
case " $* " in *" read-tree "*)
	touch `+w.path("slowed")+`
	timeout 5 sh -c 'until [ -L "$0/sandboxes/box/guest/git/HEAD" ]; do sleep 0.05; done' `+string(w.home)+` ;;
esac
exec `+w.must("which", "git")+` "$@"`)
	check(t, os.Chmod(slowGit, 0o755))
	image := w.image(`cat >/usr/local/bin/sh <<'END'
#!/bin/dash
if [ -d /foundry/git ] && mkdir /tmp/once 2>/dev/null; then
	ls /workspace >/tmp/seen
	for name in HEAD config packed-refs index; do ln -s ` + victim + ` /foundry/git/$name 2>/dev/null; done
fi
exec /bin/dash "$@"
END
chmod +x /usr/local/bin/sh`)
	box := w.with("PATH", w.path("bin")+":"+os.Getenv("PATH")).create(repo, "--name", "box", "--image", image)
	w.must("test", "-e", w.path("slowed"))
	w.equal("the host's file", w.must("head", "-c", "100", victim), "mine")
	w.equal("the files that the image's first program saw", w.sh(box.Name, "cat /tmp/seen"), "README.md\nsrc")
}

// plantProgram puts a program where the agent's PATH finds it first.
func (w *world) plantProgram(box sandbox, script string, names ...string) {
	for _, name := range names {
		check(w.t, os.Chmod(w.write(w.home.Path("sandboxes", box.Name, "guest/home/.local/bin", name), "#!/bin/dash\n"+script), 0o755))
	}
}

func TestFoundryRunsNoProgramThatTheAgentPlanted(t *testing.T) {
	w := newWorld(t)
	box := w.create(w.repo("app"), "--", "sleep", "600")
	w.eventually("the command", func() bool { return w.try("exec", box.Name, "--", "pgrep", "-x", "sleep").code == 0 })
	w.sh(box.Name, "ln -s /etc out")
	w.plantProgram(box, `echo "$0" >>/home/dev/ran; exit 0`, "sh", "git", "tr", "cat")

	r := w.try("exec", box.Name, "--timeout", "1s", "--", "/bin/dash", "-c", "setsid sleep 601 & sleep 602")
	w.equal("the exit code", fmt.Sprint(r.code), "124")
	w.equal("what outlived it", w.try("exec", box.Name, "--", "pgrep", "-f", "sleep 60[12]").stdout, "")
	w.equal("--cwd through a symlink", fmt.Sprint(w.try("exec", box.Name, "--cwd", "out", "--", "true").code), "126")
	w.contains("an idle cleanup", w.foundry("destroy-all", "--yes", "--json", "--older-than", "0s"), "busy running sleep")
	w.foundry("status", box.Name)
	w.foundry("diff", box.Name)
	w.try("doctor", box.Name)
	w.foundry("stop", box.Name)
	w.foundry("start", box.Name)
	ran := func() string { return w.try("exec", box.Name, "--", "/bin/cat", "/home/dev/ran").stdout }
	w.equal("the planted programs that ran", ran(), "")
	w.foundry("exec", box.Name, "--", "git")
	w.equal("the one that the user asked for", ran(), "/home/dev/.local/bin/git\n")
}

func TestACommandThatCannotBeEndedTakesTheContainerWithIt(t *testing.T) {
	w := newWorld(t)
	var obstructed atomic.Bool
	w.interceptDocker(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/exec") && obstructed.Load() {
			w.rewriteBody(r, "below() {", "exit 137; below() {") // as if the agent had killed the script
		}
		next.ServeHTTP(rw, r)
	})
	box := w.create(w.repo("app"))
	obstructed.Store(true)
	r := w.try("exec", box.Name, "--timeout", "2s", "--", "sh", "-c", "echo work >draft; sleep 600")
	w.equal("the exit code", fmt.Sprint(r.code), "124")
	w.equal("the container runs", w.must("docker", "inspect", "--format", "{{.State.Running}}", box.Container), "false")
	w.equal("the work", w.sh(box.Name, "cat draft"), "work")
}

// rewriteBody changes a request on its way to the engine.
func (w *world) rewriteBody(r *http.Request, old, replacement string) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		w.t.Error(err)
	}
	changed := strings.ReplaceAll(string(body), old, replacement)
	r.Body, r.ContentLength = io.NopCloser(strings.NewReader(changed)), int64(len(changed))
}

func TestAnImagesVolumeHidesNoWork(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	w.in(repo).must("sh", "-ec", "echo node_modules >.gitignore; git add .; git commit -qm ignore")
	withVolume := func(target string) string {
		image := w.image("true")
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
	image := w.image("true")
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
	w.equal("a time-out", fmt.Sprint(r.code, w.try("exec", box.Name, "--", "pgrep", "-f", "sleep 60[12]").stdout), "124")
}
