//go:build acceptance

package acceptance

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"flag"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var remoteTests = flag.Bool("remote", false, "also run the slow tests of engines on another machine")

// A machine is another computer: sshd and a Docker engine, with namespaces of their own for the network, the mounts and
// the processes. It sees neither the world's folder nor foundry's programs, and one virtual cable leads to it.
type machine struct {
	w            *world
	pid, address string
	// inside reaches its engine past the cable.
	inside *world
}

// machineScript is the machine's first process. It takes its folder, the one that has the worlds, and a group id.
const machineScript = `
read -r pid _ </proc/self/stat
mount -t proc proc /proc
mount --bind "$0" /mnt
cd /mnt
for dir in "$1" /root /home /run /etc/docker; do [ ! -d "$dir" ] || mount -t tmpfs -o mode=755 tmpfs "$dir"; done
mount --make-rshared /
mkdir /run/sshd
ip link set lo up
dockerd --host unix:///run/docker.sock --host unix:///mnt/docker.sock --host tcp://0.0.0.0:2376 --group "$2" \
	--tlsverify --tlscacert ca.pem --tlscert cert.pem --tlskey key.pem --data-root /mnt/data &
/usr/sbin/sshd -D -e -f /mnt/sshd_config 2>sshd.log &
echo "$pid" >pid
trap 'kill $(cat /run/docker.pid); wait "$(cat /run/docker.pid)"; exit' TERM
wait`

const machineSSHD = `HostKey /mnt/host
AuthorizedKeysFile /mnt/user.pub
StrictModes no
UsePAM no
PidFile none`

// machineImage exports the few programs that the tests run, since a whole image would take long to import.
const machineImage = `cd /
programs=$(cd /usr/bin; realpath -s sh git curl cat chmod cksum env find ln mkdir rm sleep sort tar touch xargs)
files="$programs $(ldd $programs | grep -o '/[^ :]*\.so[^ ]*' | sort -u)"
mkdir /tmp/root; tar -chf - $files | tar -xC /tmp/root
mkdir -p /tmp/root/etc /tmp/root/bin; ln -s /usr/bin/sh /tmp/root/bin/sh; tar -cC /tmp/root .`

// newMachine starts one, and makes it the world's engine by ssh.
func newMachine(t *testing.T) *machine {
	if !*remoteTests {
		t.Skip("scripts/test-engines runs it")
	}
	w := newBareWorld(t)
	m := &machine{w: w, inside: w.with("DOCKER_HOST", "unix://"+w.path("far/docker.sock"))}
	near := m.chooseAddresses()
	m.writeKeys()
	w.asRoot("sh", "-c", `setsid --fork env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
		unshare --net --mount --pid --fork sh -ec "$@" </dev/null >"$0" 2>&1`,
		w.path("far/log"), machineScript, w.path("far"), filepath.Dir(w.dir), fmt.Sprint(os.Getgid()))
	w.eventually("the machine to start", func() bool { return strings.HasSuffix(w.readFile("far/pid"), "\n") })
	m.pid = strings.TrimSpace(w.readFile("far/pid"))
	w.atEnd(func() {
		w.asRoot("sh", "-c", "kill "+m.pid)
		w.eventually("the machine to end", func() bool { return !exists("/proc/" + m.pid) })
		w.asRoot("rm", "-r", w.path("far/data"))
	})
	w.asRoot("sh", "-ec", `PATH=$PATH:/usr/sbin:/sbin; ip link add "far$0" type veth peer name cable netns "$0"
		ip address add "$1/30" dev "far$0"; ip link set "far$0" up`, m.pid, near)
	m.sh("ip address add " + m.address + "/30 dev cable; ip link set cable up")

	w.setenv("FOUNDRY_IMAGE", "small-"+strings.ToLower(filepath.Base(w.dir)))
	w.must("sh", "-c", `docker run --rm --network none "$0" sh -ec "$1" >small.tar`, testImage, machineImage)
	w.eventually("its engine to answer", func() bool { return m.inside.run("docker", "version").code == 0 })
	m.inside.must("docker", "import", "small.tar", w.getenv("FOUNDRY_IMAGE"))
	w.setenv("DOCKER_HOST", "ssh://far")
	t.Cleanup(m.wantNothingLeft)
	return m
}

func (w *world) getenv(name string) (value string) {
	for _, pair := range w.env {
		if rest, found := strings.CutPrefix(pair, name+"="); found {
			value = rest
		}
	}
	return value
}

// chooseAddresses takes the cable's from a pool that no other test has, and returns that of the near end.
func (m *machine) chooseAddresses() string {
	near := netip.MustParsePrefix(m.w.leasePool()).Addr().Next()
	m.address = near.Next().String()
	return near.String()
}

func (m *machine) writeKeys() {
	w := m.w
	for dir, usage := range map[string]x509.ExtKeyUsage{
		"far": x509.ExtKeyUsageServerAuth, "certs": x509.ExtKeyUsageClientAuth,
	} {
		made := newCertificate(w.t, w.ca, &x509.Certificate{
			Subject: pkix.Name{CommonName: dir}, ExtKeyUsage: []x509.ExtKeyUsage{usage},
			IPAddresses: []net.IP{net.ParseIP(m.address)},
		})
		key, err := x509.MarshalPKCS8PrivateKey(made.PrivateKey)
		check(w.t, err)
		w.write(dir+"/ca.pem", w.ca.pem)
		w.write(dir+"/cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: made.Leaf.Raw})))
		w.write(dir+"/key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	}
	w.write("far/sshd_config", machineSSHD)
	w.must("sh", "-ec", `for key in far/host far/user stranger; do ssh-keygen -qt ed25519 -N '' -f $key; done
		echo "far $(cat far/host.pub)" >known_hosts`)
	w.write("ssh_config", fmt.Sprintf(`Host stranger
	IdentityFile %[1]s/stranger
Host far unknown
	IdentityFile %[1]s/far/user
Host far stranger
	HostKeyAlias far
Host *
	HostName %[2]s
	User root
	UserKnownHostsFile %[1]s/known_hosts`, w.dir, m.address))
	// ssh finds its config by the account, whatever HOME says.
	wrapper := w.write("bin/ssh", "#!/bin/sh\nexec /usr/bin/ssh -F "+w.path("ssh_config")+` "$@"`)
	check(w.t, os.Chmod(wrapper, 0o755))
	w.setenv("PATH", w.path("bin")+":"+w.getenv("PATH"))
}

// sh runs a script on the machine, past the cable.
func (m *machine) sh(script string) string {
	m.w.t.Helper()
	const path = "PATH=$PATH:/usr/sbin:/sbin; "
	return m.w.asRoot("nsenter", "--target", m.pid, "--net", "--mount", "sh", "-ec", path+script)
}

// The ways in which a link fails: with a reset for each packet, or with no sign at all.
const (
	withReset = "REJECT --reject-with tcp-reset"
	silently  = "DROP"
)

func (m *machine) cut(how string) {
	m.sh("iptables -I INPUT -i cable -p tcp -j " + how)
	if how == silently {
		m.sh("iptables -I OUTPUT -o cable -j DROP")
	}
}

func (m *machine) mend() { m.sh("iptables -F INPUT; iptables -F OUTPUT") }

func (m *machine) logins() int {
	return strings.Count(m.w.readFile("far/sshd.log"), "Accepted publickey")
}

// local returns a view of the world whose engine is the usual one, and gives that the machine's image.
func (m *machine) local() *world {
	local, image := m.w.with("DOCKER_HOST", engineAddress()), m.w.getenv("FOUNDRY_IMAGE")
	local.must("docker", "import", "small.tar", image)
	m.w.atEnd(func() { local.must("docker", "rmi", image) })
	return local
}

// wantNothingLeft leaves the usual engine to the world's own cleanup.
func (m *machine) wantNothingLeft() {
	m.mend()
	m.w.setenv("DOCKER_HOST", engineAddress())
	m.w.foundry("destroy-all", "--yes", "--purge")
	m.w.equal("what the machine has", m.resources(), "")
}

func (m *machine) resources() string {
	return m.inside.must("sh", "-ec", "docker ps -aq; docker volume ls -q; docker network ls -qf type=custom")
}
