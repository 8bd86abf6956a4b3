//go:build acceptance

package acceptance

import (
	"os"
	"strings"
	"testing"
)

// smallImage exports just sh, git and the libraries that they need.
const smallImage = `cd /
files="bin/sh usr/bin/git $(ldd /bin/sh /usr/bin/git | grep -o '/[^ :]*\.so[^ ]*' | sort -u | cut -c2-)"
tar -chf - $files`

// A second engine, in a network namespace of its own, can be killed without
// disturbing the other tests.
func TestAnEngineThatRestarts(t *testing.T) {
	w := newWorld(t)
	w.must("sh", "-c", `docker run --rm --network none "$0" sh -c "$1" >small.tar`, testImage, smallImage)
	dir := w.path("engine")
	w.write("engine/daemon.json", "{}")
	w.setenv("DOCKER_HOST", "unix://"+dir+"/sock")
	w.setenv("FOUNDRY_IMAGE", "small")
	answers := func() bool { return w.run("docker", "version").code == 0 }
	start := func() {
		w.asRoot("sh", "-c", `PATH=$PATH:/usr/sbin:/sbin; unset FOUNDRY_HOME
			setsid --fork unshare --net sh -c 'ip link set lo up; exec "$@"' sh \
			dockerd --host "unix://$0/sock" --group "$1" --config-file "$0/daemon.json" \
			--data-root "$0/data" --exec-root "$0/run" --pidfile "$0/pid" \
			--bridge none --containerd-namespace "restart-$$" --containerd-plugins-namespace plugins \
			</dev/null >>"$0/log" 2>&1`, dir, w.must("id", "-g"))
		w.eventually("the engine to answer", answers)
	}
	end := func(signal string) {
		data, err := os.ReadFile(dir + "/pid")
		check(t, err)
		pid := strings.TrimSpace(string(data))
		w.asRoot("sh", "-c", "kill -"+signal+" "+pid)
		w.eventually("the engine to end", func() bool { return !exists("/proc/" + pid + "/exe") })
	}
	start()
	w.atEnd(func() {
		end("TERM")
		w.asRoot("sh", "-c", `! mountpoint -q "$0/run/netns/default" || umount "$0/run/netns/default"; rm -r "$0"`, dir)
	})
	w.must("docker", "import", "small.tar", "small")
	w.create(w.repo("app"), "--name", "box")
	w.sh("box", "echo idea >draft; git add draft; git commit -qm idea; echo more >>draft")

	end("TERM")
	w.equal("the status with no engine", w.list()[0].Status, "unknown")
	for _, args := range [][]string{{"prune", "--yes", "--stopped"}, {"destroy-all", "--yes"}} {
		if r := w.try(args...); r.code != 1 || !strings.Contains(r.stderr, "Docker does not answer") {
			t.Errorf("with no engine: %s", r)
		}
	}

	start()
	w.equal("the status after the restart", w.status("box").Status, "stopped")
	w.equal("the work", w.sh("box", "git log -1 --format=%s; git status --porcelain"), "idea\n M draft")
	w.equal("the status after a command", w.status("box").Status, "running")
}
