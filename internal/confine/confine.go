// Package confine runs a command in a folder of the host without Docker, under
// bubblewrap or Seatbelt, with a gateway in this process. It never falls
// back on running a command unconfined: only a caller can ask for that.
package confine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"foundry/internal/approvals"
	"foundry/internal/config"
	"foundry/internal/confine/files"
	"foundry/internal/confine/jail"
	"foundry/internal/confine/srtsettings"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/progress"
	"foundry/internal/run"
	"foundry/network"
	"foundry/state"
)

// CodeUnavailable is the code for a machine that can't confine a command.
const CodeUnavailable fault.Code = "confinement_unavailable"

// Options are what the user adds to the config.
type Options struct {
	Allow                []network.Rule
	AllowWrite, DenyRead []string
	AllowRead, DenyWrite []string
	// Repo makes the work tree around the folder writable, with its git directory.
	Repo bool
	// Network, if not empty, replaces the config's mode.
	Network network.Mode
	Ports   []gatewayd.Port
	// UnixSockets, if empty, are none.
	UnixSockets jail.Sockets
	// Settings, if not nil, replace the default hosts and the writable current folder.
	Settings *srtsettings.Settings
	// Variables are set in the command's environment, whatever they hold.
	Variables map[string]string
	// ListMoves adds the files that went to quarantine to the denials, for a caller that reads no warnings.
	ListMoves bool
}

// Executor runs commands in one folder. It is a run.Executor.
type Executor struct {
	// Dir is the folder, without symlinks.
	Dir    string
	Config config.Config

	home    state.Home
	report  progress.Reporter
	options Options
	// binary is foundry's own.
	binary string
	rules  files.Rules
}

// RecordDir is the folder of the audit log that all confined commands share.
func RecordDir(home state.Home) string { return home.Path("run") }

// Open reads the config for the current folder, and works out the rules on files.
func Open(ctx context.Context, home state.Home, options Options, report progress.Reporter) (*Executor, error) {
	c := &Executor{home: home, report: report, options: options}
	var dirErr, binaryErr error
	c.Dir, dirErr = resolved(os.Getwd())
	c.binary, binaryErr = resolved(os.Executable())
	if err := errors.Join(dirErr, binaryErr); err != nil {
		return nil, fmt.Errorf("find the current folder and the foundry binary: %w", err)
	}
	if err := home.Create(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(RecordDir(home), 0o700); err != nil {
		return nil, err
	}
	settings, levels, err := configReader{c.Dir, home, report}.read(ctx)
	if err != nil {
		return nil, err
	}
	c.Config = settings
	if err := c.applyNetworkOptions(); err != nil {
		return nil, err
	}
	if s := options.Settings; s != nil {
		for _, key := range s.Ignored {
			report.Warn("%s in %s is ignored", key, filepath.Base(s.File))
		}
	}
	c.rules, err = c.fileRules(levels)
	return c, err
}

func resolved(path string, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// inWorktree reports whether a sandbox may have written the folder.
func inWorktree(home state.Home, dir string) bool { return state.Within(dir, string(home)) }

func within(path string, patterns ...[]files.Pattern) bool {
	return slices.ContainsFunc(slices.Concat(patterns...), func(p files.Pattern) bool {
		return p.Glob == "" && state.Within(filepath.Clean(path), filepath.Clean(p.Path))
	})
}

// CanAllow reports whether a rule could allow what was refused.
func (c *Executor) CanAllow(denial run.Denial) bool {
	_, ok := c.allowablePath(denial)
	return ok || denial.Kind == run.NetworkDenial && denial.Rule != ""
}

// allowablePath returns the path that a denial names, if it exists, and is read-only
// just because no rule allows it. It has no symlink, so the person sees what they allow.
func (c *Executor) allowablePath(denial run.Denial) (string, bool) {
	// Only on Linux does the reason tell a refused write from other failures.
	isWrite := denial.Reason == run.ReasonReadOnly || runtime.GOOS != "linux" && denial.Reason != ReasonQuarantined
	if denial.Kind != run.FileDenial || denial.Path == "" || !isWrite {
		return "", false
	}
	path := filepath.Clean(denial.Path)
	if !filepath.IsAbs(path) {
		path = filepath.Join(c.Dir, path)
	}
	route, r := state.Follow(path), c.rules
	return path, route.Err == nil && route.End == path &&
		!within(path, r.AllowWrite, r.DenyWrite, r.Guarded, r.DenyRead, r.Secret)
}

// Variables are those that the caller set.
func (c *Executor) Variables() []string { return variables(c.options.Variables).list() }

// Allow saves the answer Always in the user's config. Other answers last only for this command.
func (c *Executor) Allow(ctx context.Context, denial run.Denial, answer approvals.Answer) error {
	if answer != approvals.Always {
		return nil
	}
	file, err := state.ConfigFile(os.Getenv)
	if err != nil {
		return err
	}
	editor := config.Editor{Home: c.home, Path: file}
	if path, ok := c.allowablePath(denial); ok {
		return editor.Add(ctx, "filesystem.allow_write", path)
	}
	return editor.Add(ctx, "network.allow", denial.Rule)
}
