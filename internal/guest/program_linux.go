package guest

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"foundry/internal/proctree"
)

// program is a command with all of its names looked up.
type program struct {
	path, dir   string
	args, env   []string
	terminal    bool
	maxFileSize uint64
	// mark is zero where the kernel lets none be set.
	mark proctree.Mark
}

func (s *server) prepare(in execRequest) (p program, err error) {
	options := in.Options
	p = program{args: convert[string](in.Args), terminal: options.Terminal != nil, maxFileSize: options.MaxFileSize}
	if p.dir, err = filepath.EvalSymlinks(string(in.Dir)); err != nil || unix.Access(p.dir+"/.", unix.X_OK) != nil {
		return p, ErrNotFound
	}
	if in.Within != "" && !strings.HasPrefix(p.dir+"/", in.Within+"/") {
		return p, ErrOutside
	}
	env := slices.Concat(s.env, convert[string](in.Env), []string{"PWD=" + p.dir})
	if options.SearchFirst != "" {
		env = append(env, "PATH="+options.SearchFirst+":"+proctree.Getenv(env, "PATH"))
	}
	if p.terminal {
		env = append(env, "TERM="+knownTerminal(cmp.Or(proctree.Getenv(env, "TERM"), "xterm")))
	}
	p.env = lastValues(env, append(options.Unset, "OLDPWD"))
	if len(p.args) == 0 {
		return p, ErrNoProgram
	}
	if p.path, err = proctree.LookPath(p.args[0], proctree.Getenv(p.env, "PATH"), p.dir); err != nil {
		return p, ErrNoProgram
	}
	p.mark = proctree.NewMark()
	return p, nil
}

// lastValues keeps the last entry of each variable that isn't unset.
func lastValues(env, unset []string) (kept []string) {
	seen := map[string]bool{}
	for _, entry := range slices.Backward(env) {
		if name, _, _ := strings.Cut(entry, "="); !seen[name] && !slices.Contains(unset, name) {
			seen[name], kept = true, append(kept, entry)
		}
	}
	slices.Reverse(kept)
	return kept
}

// knownTerminal returns name if the image describes such a terminal, and otherwise one that most images do.
func knownTerminal(name string) string {
	for _, dir := range []string{"/etc/terminfo", "/lib/terminfo", "/usr/lib/terminfo", "/usr/share/terminfo"} {
		if info, err := os.Stat(fmt.Sprintf("%s/%.1s/%s", dir, name, name)); err == nil && info.Mode().IsRegular() {
			return name
		}
	}
	return "xterm-256color"
}
