//go:build amd64 || arm64

package sudo

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"foundry/internal/proctree"
)

// Main is the program, under one of its names. It becomes the command, which so keeps its process id, its signals
// and its terminal. It returns only if there is none, or that can't start.
func Main(name string, args []string) error {
	switch first := append(slices.Clone(args), "")[0]; {
	case name == ServiceName:
		// The PATH would lead back here.
		program, err := proctree.LookPath(name, strings.Join(systemFolders, ":"), ".")
		if err != nil {
			return errors.New("the image has no such program")
		}
		args = append([]string{program}, args...)
	case first == detachFlag:
		return detachTracer(args[1:])
	case first == traceFlag && len(args) == 2:
		return runTracer(args[1])
	case first == ListFlag:
		return listMissing(args[1:])
	case first == InstallFlag:
		return installMissing(args[1:])
	}
	o, err := parseOptions(args)
	switch {
	case err != nil:
	case o.help:
		_, err = fmt.Println(usage)
	case rootIsReadOnly():
		err = errReadOnly
	case o.list:
		_, err = fmt.Println(cmp.Or(strings.Join(o.command, " "), "    (ALL : ALL) NOPASSWD: ALL"))
	case len(o.command) > 0 || o.login || o.shell:
		err = o.run()
	}
	return err
}

var errReadOnly = errors.New("the root is read-only here, so there is nothing that root could do\n" +
	"hint: outside, set `root: writable` in the config and run `foundry rebuild`, or add to `packages`; " +
	"under --sandbox read-only it never works")

func rootIsReadOnly() bool {
	var root unix.Statfs_t
	return unix.Statfs("/", &root) == nil && root.Flags&unix.ST_RDONLY != 0
}

func (o options) run() error {
	user, err := findAccount("/etc/passwd", cmp.Or(o.user, "root"))
	if err != nil {
		return err
	}
	if o.group != "" {
		group, err := findAccount("/etc/group", o.group)
		if err != nil {
			return err
		}
		user.gid = group.id
	}
	env, args := proctree.LastValues(append(os.Environ(), o.variables(user, os.Getenv)...)), o.command
	if o.shell {
		args = o.shellArgs(cmp.Or(os.Getenv("SHELL"), user.shell, proctree.Shell))
	} else if o.login {
		args = o.shellArgs(cmp.Or(user.shell, proctree.Shell))
		if err := os.Chdir(user.home); err != nil {
			fmt.Fprintln(os.Stderr, "sudo:", err)
		}
	}
	if err := os.Chdir(cmp.Or(o.dir, ".")); err != nil && o.dir != "" {
		return err
	}
	program, err := proctree.LookPath(args[0], proctree.Getenv(env, "PATH"), ".")
	if err != nil {
		return fmt.Errorf("%s: command not found", args[0])
	}
	if err := become(Owner{user.id, user.gid}); err != nil {
		return err
	}
	if o.background {
		_, err = proctree.Start(args, &syscall.ProcAttr{Env: env, Files: []uintptr{0, 1, 2}})
	} else if err = syscall.Exec(program, args, env); errors.Is(err, unix.ENOEXEC) && proctree.IsText(program) {
		err = syscall.Exec(proctree.Shell, append([]string{"sh", program}, args[1:]...), env)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	return nil
}
