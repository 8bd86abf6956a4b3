package guest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"foundry/internal/proctree"
)

// program is a command with all of its names looked up.
type program struct {
	path, dir   string
	args, env   []string
	terminal    bool
	isText      bool
	maxFileSize uint64
	// mark is zero where the kernel lets none be set.
	mark   proctree.Mark
	filter []unix.SockFilter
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
	p.env = proctree.LastValues(env, append(options.Unset, "OLDPWD")...)
	if len(p.args) == 0 {
		return p, ErrNoProgram
	}
	if options.OwnProgram {
		p.path = "/proc/self/exe"
	} else if p.path, err = proctree.LookPath(p.args[0], proctree.Getenv(p.env, "PATH"), p.dir); err != nil {
		return p, ErrNoProgram
	}
	file := p.path
	if !filepath.IsAbs(file) {
		file = p.dir + "/" + file
	}
	p.mark, p.isText = proctree.NewMark(), proctree.IsText(file)
	p.filter, err = guestFilter()
	return p, err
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

// streams are both ends of a command's stdin, stdout and stderr.
type streams struct {
	theirs [3]*os.File
	// The guest's ends are nil where the command has /dev/null. With a terminal, input and stdout are that.
	input, stdout, stderr, terminal *os.File
}

func openStreams(in execRequest) (s streams, err error) {
	if size := in.Options.Terminal; size != nil {
		ours, theirs, err := openTerminal(*size)
		return streams{theirs: [3]*os.File{theirs, theirs, theirs}, input: ours, stdout: ours, terminal: ours}, err
	}
	for i, ours := range []**os.File{&s.input, &s.stdout, &s.stderr} {
		switch {
		case in.Options.Detached, i == 0 && !in.Stdin:
			s.theirs[i], err = os.OpenFile(os.DevNull, os.O_RDWR, 0)
		case i == 0:
			s.theirs[i], *ours, err = os.Pipe()
		default:
			*ours, s.theirs[i], err = os.Pipe()
		}
		if err != nil {
			closeFiles(append(s.theirs[:], s.input, s.stdout)...)
			break
		}
	}
	return s, err
}

// openTerminal is written by hand because the usual library makes reads block, and each such read takes a thread.
func openTerminal(size Size) (ours, theirs *os.File, err error) {
	if ours, err = os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0); err != nil {
		return nil, nil, err
	}
	var number uint32
	err = withDescriptor(ours, func(fd int) (err error) {
		number, err = unix.IoctlGetUint32(fd, unix.TIOCGPTN)
		return errors.Join(err, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	})
	if err = errors.Join(err, setSize(ours, size)); err == nil {
		theirs, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("open a terminal: %w", err), ours.Close())
	}
	return ours, theirs, nil
}

func setSize(terminal *os.File, size Size) error {
	next := &unix.Winsize{Col: uint16(size.Columns), Row: uint16(size.Rows)}
	return withDescriptor(terminal, func(fd int) error { return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, next) })
}

// withDescriptor is like file.Fd, but leaves the file non-blocking.
func withDescriptor(file syscall.Conn, use func(fd int) error) (err error) {
	raw, unusable := file.SyscallConn()
	if unusable == nil {
		unusable = raw.Control(func(fd uintptr) { err = use(int(fd)) })
	}
	return errors.Join(unusable, err)
}
