package confine

import (
	"context"
	"os"
	"path/filepath"
	"runtime"

	"foundry/internal/approvals"
	"foundry/internal/config"
	"foundry/internal/run"
	"foundry/state"
)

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
	return path, route.Err == nil && route.End == path && !within(path, r.AllowWrite, r.DenyWrite, r.DenyRead, r.Secret)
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
