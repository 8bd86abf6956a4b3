//go:build acceptance

package acceptance

import (
	"fmt"
	"os"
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
	image := w.engine().buildImage(`cat >/usr/local/bin/sh <<'END'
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
		path := w.home.Path("sandboxes", box.Name, "guest/home/.local/bin", name)
		check(w.t, os.Chmod(w.write(path, "#!/bin/dash\n"+script), 0o755))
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
	w.contains("an idle cleanup", w.foundry("destroy-all", "--yes", "--json", "--older-than", "0s"),
		"busy running sleep")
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
