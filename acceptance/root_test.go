//go:build acceptance

package acceptance

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
)

// withBothRoots runs a test of containment for each kind of root, side by side.
func withBothRoots(t *testing.T, test func(*world)) {
	t.Parallel()
	for _, root := range []string{"writable", "read-only"} {
		t.Run(root, func(t *testing.T) {
			w := newWorld(t)
			w.setenv("FOUNDRY_ROOT", root)
			test(w)
		})
	}
}

// greeterd is a daemon that does as PostgreSQL does: it refuses root and a folder that isn't its own, and asks the
// kernel who its client is.
const greeterd = `#!/usr/bin/python3
import os, pwd, socket, struct
assert os.geteuid() != 0 and os.stat("/var/lib/greeter").st_uid == os.geteuid()
server = socket.socket(socket.AF_UNIX)
server.bind("/run/greeter/socket")
server.listen()
if os.fork() == 0:
    os.setsid()
    os.closerange(0, 3)
    while client := server.accept()[0]:
        _, uid, _ = struct.unpack("3I", client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        client.send(pwd.getpwuid(uid).pw_name.encode())
        client.close()
`

// serveDebs serves an apt repository at debs.test, and returns a repository whose sandboxes use only that.
func (w *world) serveDebs() (repo string) {
	index := ""
	for name, files := range map[string]map[string]string{
		"greeter": {
			"DEBIAN/control": "Depends: greeter-client\n",
			"DEBIAN/postinst": "#!/bin/sh -e\nuseradd --system greeter\n" +
				"install -d -m 700 -o greeter /var/lib/greeter\n",
			"etc/init.d/greeter": "#!/bin/sh -e\nowner=$(stat -c %U /var/lib/greeter)\n" +
				"install -d -o $owner /run/greeter\nsu $owner -c /usr/sbin/greeterd\n",
			"usr/sbin/greeterd": greeterd,
		},
		"greeter-client": {"usr/bin/greet": "#!/usr/bin/python3\nimport socket\ns = socket.socket(socket.AF_UNIX)\n" +
			"s.connect('/run/greeter/socket')\nprint(s.recv(99).decode())\n"},
	} {
		control := "Package: " + name + "\nVersion: 1\nArchitecture: all\nMaintainer: a <a@example.test>\n" +
			"Description: a test\n" + files["DEBIAN/control"]
		files["DEBIAN/control"] = control
		for file, text := range files {
			check(w.t, os.Chmod(w.write("src/"+name+"/"+file, text), 0o755))
		}
		w.write("debs/Packages", "")
		w.must("sh", "-ec", "chmod -R a+rX src; dpkg-deb --root-owner-group -Zgzip --build src/$0 debs/$0.deb", name)
		deb, err := os.ReadFile(w.path("debs/" + name + ".deb"))
		check(w.t, err)
		const entry = "%sFilename: %s.deb\nSize: %d\nSHA256: %x\n\n"
		index += fmt.Sprintf(entry, control, name, len(deb), sha256.Sum256(deb))
	}
	w.write("debs/Packages", index)
	w.must("chmod", "-R", "a+rX", "debs")
	server := w.serve(http.FileServer(http.Dir(w.path("debs"))))
	w.configure("env: {APT_CONFIG: /workspace/apt.conf}\nnetwork: {allow: [debs.test], connect_to: {debs.test: %q}}",
		server.addr())
	return w.project("app", "sources.list", "deb [trusted=yes] http://debs.test ./\n",
		"apt.conf", `Dir::Etc::SourceList "/workspace/sources.list"; Dir::Etc::SourceParts "/nonexistent";`)
}

func TestWhatSudoInstallsStaysAndComesBack(t *testing.T) {
	w := newWorld(t)
	repo := w.serveDebs()
	w.runAsUser(4343)
	box := w.create(repo, "--name", "box")
	const note = "~/.local/state/foundry/packages"
	const greetings = "service greeter start; echo $(greet) $(sudo greet) $(sudo -u greeter greet)"

	w.sh("box", "sudo apt-get update; sudo apt-get install -y greeter; echo mine | sudo tee /etc/mine")
	w.equal("whom the service sees", w.sh("box", greetings), "dev root greeter")
	w.equal("the note", w.sh("box", "cat "+note), "greeter")
	// dpkg upgrades a file by way of a hard link, which the kernel allows only its owner.
	w.equal("a file of the image's", w.sh("box", `sudo ln /usr/bin/zdiff /usr/bin/old; sudo chmod 444 /usr/bin/zcmp
		echo new | sudo tee /usr/bin/zcmp >/dev/null; sudo chown nobody /usr/bin/zcmp; sudo mv /usr/bin/zcmp /usr/bin/z
		sudo stat -c '%a %U %s' /usr/bin/z`), "444 nobody 4")
	w.equal("the flags", w.sh("box", `sudo -v; sudo -n -E A=a -- sh -c 'echo $A $HOME'; sudo -H printenv HOME
		sudo -i pwd; sudo -s echo '$USER'; /usr/bin/sudo -u nobody sudo id -un; sudo sh -c 'exit 7' || echo $?`),
		"a /home/dev\n/root\n/root\nroot\nroot\n7")
	w.wantExit(w.try("exec", "box", "--sandbox", "read-only", "--", "sh", "-c", "greet"), 127, "sudo has installed")

	w.foundry("stop", "box")
	w.engine().removeNetworks()
	check(t, os.RemoveAll(w.home.Cache("relay")))
	w.equal("after a stop, and the loss of the network and a cache", w.sh("box", "cat /etc/mine; "+greetings),
		"mine\ndev root greeter")
	w.sh("box", "curl -fsS http://debs.test/Packages; printf 'no-such\\n--simulate\\n$(id)\\n' >>"+note)

	w.engine().remove(box.Container)
	w.wantExit(w.try("start", "box"), 0, "lacks packages that sudo had installed: no-such (", "was skipped")
	w.equal("in a new container", w.sh("box", "test ! -e /etc/mine; "+greetings), "dev root greeter")
	w.lacks("the note after a removal", w.sh("box", "sudo dpkg -r greeter >/dev/null; cat "+note), "greeter")
}

func TestSudoAndAWritableRootGiveNoPower(t *testing.T) {
	w := newWorld(t)
	w.write("docs/file", "text")
	w.write("data/file", "text")
	box := w.create(w.repo("app"), "--name", "box", "--mount=docs:/docs:ro", "--mount=data:/opt/a/b/data")
	w.contains("the status", w.foundry("status", "box", "--json"), `"root": "writable"`)

	w.equal("what could be done", w.sh("box", `relay=$(pgrep -f '^/foundry/relay relay')
		sleep 600 >/dev/null 2>&1 &
		for attempt in 'touch /etc/x /usr/x /opt/a/b/x /opt/a/b/data/x' "exec 3</proc/$!/environ" \
			'echo >/docs/file' 'chown nobody /docs/file' 'chmod 777 /docs/file' 'mount -o remount,rw /docs' \
			'echo >/workspace/.git' 'touch /foundry/objects/x' 'touch /foundry/etc/bin/x' \
			"exec 3</proc/$relay/mem" "exec 3</proc/$relay/environ" "kill -0 $relay" 'exec 3</proc/1/mem' \
			'touch /x' 'chmod 777 /' 'chown 0 / /foundry; touch /x || touch /foundry/x' 'chmod 777 /foundry' \
			'mv /foundry /f' 'mv /home /h' 'mv /opt/a /opt/z' 'mv /opt/a/b /opt/a/z' 'chmod -t /opt'; do
			if sudo sh -c "$attempt" 2>/dev/null; then echo "$attempt" | cut -c1-12; fi
		done; test -n "$relay"`), "touch /etc/x\nexec 3</proc")
	w.contains("a process of sudo's", w.sh("box", "sudo cat /proc/self/status"), fmt.Sprint("Uid:\t", os.Getuid()),
		"CapEff:\t0000000000000000", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1")
	w.wantTimedOut(box, "hides under sudo",
		`sudo -u nobody setsid bash -c 'echo armed; exec -a hostile sleep 600' & exec -a hostile sleep 600`)

	// Neither the guest nor the relay loads anything from the root.
	w.sh("box", `echo /nonexistent.so | sudo tee /etc/ld.so.preload; echo 'x:x:65533:0::/:/bin/sh' >>/etc/passwd`)
	w.foundry("stop", "box")
	w.foundry("start", "box")
	w.equal("containment after a restart", w.doctor("box", "--containment"), "")

	w.sh("box", "test -e /etc/x; ln -sf /etc/group /etc/passwd")
	w.foundry("stop", "box")
	w.wantExit(w.try("start", "box"), 0, "gets a new container", "/etc/passwd is not a plain file")
	w.equal("the new container", w.sh("box", "test ! -e /etc/x; id -un"), "dev")

	// A runtime may take the number of the user's group for a name.
	w.sh("box", `sed -i "1i $(id -g):x:4242:" /etc/group`)
	w.foundry("stop", "box")
	w.foundry("start", "box")
	w.equal("the groups after a restart", w.sh("box", "id -G"), fmt.Sprint(os.Getgid()))
}

func TestARootIsReadOnlyIfAskedOrIfItCannotBeOpened(t *testing.T) {
	w := newWorld(t)
	w.create(w.project("tight", ".foundry.yaml", "root: read-only"), "--name", "tight")
	w.wantExit(w.try("exec", "tight", "--", "sudo", "true"), 1, "root is read-only", "root: writable")
	w.wantExit(w.try("exec", "tight", "--", "touch", "/etc/x"), 1, "Read-only")
	w.equal("its containment", w.doctor("tight", "--containment"), "")

	// No image has been opened for the mount below.
	w.interceptDocker(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/commit") {
			http.Error(rw, "the disk is full", http.StatusInternalServerError)
			return
		}
		next.ServeHTTP(rw, r)
	})
	w.write("docs/file", "")
	w.wantExit(w.try("new", w.repo("app"), "--name", "box", "--mount=docs:/never/opened/docs:ro"), 0,
		"the root is read-only", "the disk is full")
	w.contains("the status", w.foundry("status", "box", "--json"), `"root": "read-only"`)
	w.wantExit(w.try("exec", "box", "--", "touch", "/etc/x"), 1, "Read-only")
}
