package sshserver

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"foundry/state"
)

func TestTheRealSSHReadsOddPathsBack(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), `it's 100%h "odd" #\'\\ $HOME é`)
	check(t, os.Mkdir(dir, 0o700))
	// It stands in for foundry, and is no script, which another test's fork could find still open for writing.
	program := filepath.Join(dir, "foundry")
	check(t, os.Symlink("/bin/sh", program))
	script := `printf '%s\n' "$FOUNDRY_HOME" "$XDG_CONFIG_HOME" "$1" >called`
	check(t, os.WriteFile(filepath.Join(dir, ProxyArgument), []byte(script), 0o600))
	text, err := Config(Paths{program, state.Home(dir + "/home"), dir + "/config"})
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "settings"), []byte("# no newline"+text), 0o600))
	client := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), "ssh", append([]string{"-F", "settings"}, args...)...)
		cmd.Dir, cmd.Env = dir, []string{"SHELL=/bin/sh", "PATH=/usr/bin:/bin"}
		output, _ := cmd.CombinedOutput() // no server answers
		return string(output)
	}

	said := client("Box.foundry")
	called, err := os.ReadFile(filepath.Join(dir, "called"))
	if want := dir + "/home\n" + dir + "/config\nbox.foundry\n"; string(called) != want {
		t.Errorf("the proxy got %q, %v; ssh said %s", called, err, said)
	}
	settings := client("-G", "box.foundry")
	for _, want := range []string{dir + "/home/ssh/known_hosts\n", " " + homeWord(state.Home(dir+"/home")) + " "} {
		if !strings.Contains(settings, want) {
			t.Errorf("ssh's settings lack %q:\n%s", want, settings)
		}
	}
	for _, other := range []string{"example.test", "a'b.foundry"} {
		if strings.Contains(client("-G", other), ProxyArgument) {
			t.Errorf("%s leads to the proxy", other)
		}
	}
}

func TestAPathThatSSHCannotHoldIsRefused(t *testing.T) {
	for _, paths := range []Paths{{"/a=b/foundry", "/h", "/c"}, {"/f", "/${h}", "/c"}, {"/f", "/h", "/c\nHost *"}} {
		if text, err := Config(paths); err == nil {
			t.Errorf("%q gave %s", paths, text)
		}
	}
}

func TestTheHostKeyLastsAndIsAlwaysKnown(t *testing.T) {
	home := newHome(t)
	known := func() []byte {
		key, err := HostKey(t.Context(), home)
		check(t, err)
		line, err := os.ReadFile(home.Path(keyFolder, knownHostsFile))
		if check(t, err); !bytes.HasSuffix(line, ssh.MarshalAuthorizedKey(key.PublicKey())) {
			t.Errorf("known_hosts has another key: %s", line)
		}
		return line
	}
	first := known()
	check(t, os.Remove(home.Path(keyFolder, knownHostsFile)))
	if !bytes.Equal(known(), first) {
		t.Error("the key has changed")
	}
	check(t, os.WriteFile(home.Path(keyFolder, keyFile), []byte("damaged"), 0o600))
	if bytes.Equal(known(), first) {
		t.Error("the damaged key is still known")
	}
}
