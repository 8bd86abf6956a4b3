package files

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"foundry/internal/safefs"
)

// gitRun lets git work for one command, and tells afterwards where it didn't.
type gitRun struct {
	// dir is the command's folder.
	dir  string
	sets sets
	// scratch, in foundry's home, and configCopy, in a git directory, are folders that last as long as the command.
	scratch, configCopy string
	trace               *trace
	head                head
}

func (g *gitRun) tracePath() string { return filepath.Join(g.scratch, "git-trace") }

// prepare makes the trace and the copy of the config, and adds them to layout.
func (g *gitRun) prepare(layout *Layout) (err error) {
	if err := os.MkdirAll(g.scratch, 0o700); err != nil {
		return err
	}
	if g.trace, err = startTrace(g.tracePath()); err != nil {
		return err
	}
	layout.Regions = append(layout.Regions, Region{Path: g.tracePath(), Access: Write})
	if tops := workTreesAround(g.dir); len(tops) > 0 {
		g.head = headOf(tops[0])
	}
	if g.configCopy == "" {
		return nil
	}
	return g.copyConfig(layout)
}

// finish keeps what the command's git may keep, and warns of the rest.
func (g *gitRun) finish(ctx context.Context, findings *Findings) error {
	const lift = "repeat that outside foundry run, or with --allow-write for that file"
	told, err := g.endTrace()
	g.explainHalfway(findings, told.failures)
	if told.config {
		findings.warn("git could not write its config, where it also records what a branch tracks; %s", lift)
	}
	if g.configCopy != "" {
		config := filepath.Join(filepath.Dir(g.configCopy), "config")
		if dropped, err := g.keepTracking(ctx); err != nil {
			findings.warn("the command's changes to %s were not kept: %v", config, err)
		} else if len(dropped) > 0 {
			findings.warn("%s is protected, so the change of %.1000s was not kept; %s",
				config, safefs.AbridgeList(dropped), lift)
		}
	}
	return errors.Join(err, g.removeScratch())
}

func (g *gitRun) removeScratch() error {
	_, err := g.endTrace()
	for _, dir := range []string{g.configCopy, g.scratch} {
		if dir != "" {
			err = errors.Join(err, safefs.RemoveAll(dir))
		}
	}
	return err
}
