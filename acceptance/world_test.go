//go:build acceptance

package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"foundry/state"
)

// waitLimit bounds every wait. It is long because CI machines are crowded.
const waitLimit = 90 * time.Second

// A world is one test's user: a home, a foundry home, a git identity, a CA and
// a subnet pool that no other test shares.
type world struct {
	t    testing.TB
	dir  string
	home state.Home
	ca   *certAuthority

	bin     string   // the foundry binary
	cwd     string   // where commands run
	env     []string // their whole environment
	prefix  []string // what they are run through, such as setpriv
	closers []func() // run once the sandboxes are gone
}

// newBareWorld has no foundry home yet, and makes t parallel. When t ends, every
// sandbox is destroyed, and anything left behind fails it.
func newBareWorld(t *testing.T) *world {
	needsEngine(t)
	t.Parallel()
	return makeWorld(t)
}

func makeWorld(t testing.TB) *world {
	// Not t.TempDir, whose paths are too long for a socket and closed to other users.
	dir, err := os.MkdirTemp("", "fa-")
	check(t, err)
	dir, err = filepath.EvalSymlinks(dir)
	check(t, err)
	w := &world{t: t, dir: dir, cwd: dir, home: state.Home(filepath.Join(dir, "foundry")), ca: newCertAuthority(t)}
	w.env = []string{
		engineVariable + "=" + engineAddress(),
		"FOUNDRY_HOME=" + string(w.home),
		"FOUNDRY_IMAGE=" + testImage,
		"FOUNDRY_NETWORK_POOL=" + w.leasePool(),
		"GIT_CONFIG_NOSYSTEM=1",
		"GIT_SSL_CAINFO=" + w.write("ca.pem", w.ca.pem),
		"HOME=" + w.path("home"),
		"LANG=C.UTF-8",
		"SSL_CERT_FILE=" + w.path("ca.pem"),
		"TERM=xterm-256color",
		"XDG_CONFIG_HOME=" + w.path("home/.config"),
	}
	w.write("home/.gitconfig", "[user]\nname = Test User\nemail = user@example.test\n[init]\ndefaultBranch = main\n")
	w.use(variant{})
	if *onCluster {
		w.joinCluster()
	}
	t.Cleanup(w.cleanUp)
	return w
}

// leasePool takes a /20 by file lock, because several runs may share the engine.
func (w *world) leasePool() string {
	dir := filepath.Join(os.TempDir(), fmt.Sprint("foundry-test-pools-", os.Getuid()))
	check(w.t, os.MkdirAll(dir, 0o700))
	for n := range 256 {
		lock := flock.New(filepath.Join(dir, fmt.Sprint(n)))
		won, err := lock.TryLock()
		check(w.t, err)
		if won {
			w.atEnd(func() { check(w.t, lock.Unlock()) })
			return fmt.Sprintf("10.%d.%d.0/20", 64+n/16, n%16*16)
		}
	}
	w.t.Fatal("every subnet pool is taken")
	return ""
}

// use switches to a variant of the binary, such as variant{tags: "faults"}.
func (w *world) use(v variant) {
	w.t.Helper()
	bin, err := build(v)
	check(w.t, err)
	w.bin = bin
	w.setenv("PATH", filepath.Dir(bin)+":"+os.Getenv("PATH"))
}

// atEnd is t.Cleanup for what the sandboxes need while they are destroyed.
func (w *world) atEnd(closer func()) { w.closers = append(w.closers, closer) }

// setenv sets a variable for later commands. An empty value removes it.
func (w *world) setenv(key, value string) {
	w.env = slices.DeleteFunc(slices.Clone(w.env), func(pair string) bool { return strings.HasPrefix(pair, key+"=") })
	if value != "" {
		w.env = append(w.env, key+"="+value)
	}
}

// with returns a view of w whose commands have one variable changed.
func (w *world) with(key, value string) *world {
	view := *w
	view.setenv(key, value)
	return &view
}

// in returns a view of w whose commands run in dir.
func (w *world) in(dir string) *world {
	view := *w
	view.cwd = w.path(dir)
	return &view
}

// path resolves a name against the world's folder, unless it is absolute.
func (w *world) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(w.dir, name)
}

// write makes a file and its folders, and returns its path.
func (w *world) write(name, content string) string {
	w.t.Helper()
	path := w.path(name)
	check(w.t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(w.t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// configure writes the user's config file.
func (w *world) configure(format string, args ...any) {
	w.t.Helper()
	w.write("home/.config/foundry/config.yaml", fmt.Sprintf(format, args...))
}

// readFile is what a file of the world holds, or "absent".
func (w *world) readFile(name string) string {
	w.t.Helper()
	data, err := os.ReadFile(w.path(name))
	if os.IsNotExist(err) {
		return "absent"
	}
	check(w.t, err)
	return string(data)
}
