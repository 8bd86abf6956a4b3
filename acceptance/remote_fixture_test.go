//go:build acceptance

package acceptance

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"sync"
)

const gitPassword = "s3cret-git-password"

// privateRemote serves copies of repos over https behind a password that the
// user's credential helper knows. It returns the server.
func (w *world) privateRemote(repos ...string) *server {
	var backend http.Handler
	for _, repo := range repos {
		backend = w.gitBackend(repo)
	}
	w.git("config", "--global", "credential.helper", "!f() { echo username=me; echo password="+gitPassword+"; }; f")
	return w.serveTLS(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != gitPassword {
			rw.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			http.Error(rw, "who are you?", http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(rw, r)
	}))
}

// serveSSH runs OpenSSH's server on loopback. It returns its URL, and an ssh command that it lets in.
func (w *world) serveSSH() (url, sshCommand string) {
	const sshd = "/usr/sbin/sshd"
	if _, err := os.Stat(sshd); err != nil {
		w.t.Fatalf("%v\nhint: run `scripts/tools sshd`", err)
	}
	w.must("sh", "-ec", `for key in host_key user_key; do ssh-keygen -q -t ed25519 -N '' -f $key; done
		echo "test-server $(cat host_key.pub)" >known_hosts`)
	settings := w.write("sshd_config",
		fmt.Sprintf("HostKey %s\nAuthorizedKeysFile %s\nStrictModes no\nPasswordAuthentication no\nLogLevel ERROR\n",
			w.path("host_key"), w.path("user_key.pub")))
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(w.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var sessions sync.WaitGroup
	sessions.Go(func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			socket, err := conn.File()
			session := exec.CommandContext(ctx, sshd, "-i", "-E", w.path("sshd.log"), "-f", settings)
			session.Stdin, session.Stdout = socket, socket
			if err := errors.Join(err, session.Start(), socket.Close(), conn.Close()); err != nil {
				w.t.Error(err)
				return
			}
			sessions.Go(func() { _ = session.Wait() }) // sshd exits with 255 whenever its client hangs up
		}
	})
	w.atEnd(func() { check(w.t, listener.Close()); cancel(); sessions.Wait() })
	me, err := user.Current()
	check(w.t, err)
	return "ssh://" + me.Username + "@" + listener.Addr().String(),
		fmt.Sprintf("ssh -F none -i %s -o IdentitiesOnly=yes -o HostKeyAlias=test-server -o UserKnownHostsFile=%s",
			w.path("user_key"), w.path("known_hosts"))
}

// commitFunc defines `commit FILE` for a script: it adds a line to the file, and commits it.
const commitFunc = `commit() { mkdir -p "$(dirname "$1")"; echo line >>"$1"; git add "$1"; git commit -qm "$1"; }
`

// A pushFixture is a sandbox and the repository that it pushes to.
type pushFixture struct {
	*world
	box, origin string
}

func (p pushFixture) refs() string { return p.git("-C", p.origin, "for-each-ref") }

// mustPass runs a script that has to succeed, and returns all that it printed.
func (p pushFixture) mustPass(script string) string {
	p.t.Helper()
	return p.sh(p.box, "exec 2>&1\n"+commitFunc+script)
}

// wantRejected runs a script that has to fail for the given reasons, and to leave the origin as it was.
func (p pushFixture) wantRejected(script string, reasons ...string) {
	p.t.Helper()
	before := p.refs()
	r := p.try("exec", p.box, "--", "sh", "-ec", commitFunc+script)
	if r.code == 0 {
		p.t.Errorf("not refused: %v", r)
	}
	p.contains("the refusal of "+script, r.stderr, reasons...)
	p.equal("the origin's refs after "+script, p.refs(), before)
}

// wantPushed checks that the origin has branch where the sandbox has its HEAD and its tracking ref.
func (p pushFixture) wantPushed(branch string) {
	p.t.Helper()
	tip := p.git("-C", p.origin, "rev-parse", branch)
	p.equal("HEAD and origin/"+branch, p.sh(p.box, "git rev-parse HEAD origin/"+branch), tip+"\n"+tip)
}

// commitAsColleague adds a commit to one of the origin's branches, as somebody else would.
func (p pushFixture) commitAsColleague(branch, file string) string {
	p.t.Helper()
	return p.must("sh", "-ec", commitFunc+`rm -rf colleague; git clone -q -b "$2" "$1" colleague; cd colleague
		commit "$3"; git push -q; git rev-parse HEAD`, "sh", p.origin, branch, file)
}
