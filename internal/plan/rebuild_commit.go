package plan

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"

	"foundry/internal/config"
	"foundry/internal/git"
	"foundry/internal/hostpath"
	"foundry/internal/record"
	"foundry/worktree"
)

// startingBranch names the source's branch that a new sandbox starts from, or is "" for a tag or a commit.
func (b *base) startingBranch() string {
	switch refs, from := b.mirror.Refs, b.request.From; {
	case refs.Branch(b.branch) != "":
		return b.branch
	case from == "" || from == "HEAD" || b.request.Restricted:
		return refs.Default
	case b.tip(from) != "":
		return from
	}
	return ""
}

// tip returns the commit of a branch, which may be spelled origin/NAME, or "".
func (b *base) tip(branch string) string {
	refs := b.mirror.Refs
	if tracked, onOrigin := strings.CutPrefix(branch, "origin/"); onOrigin {
		return cmp.Or(refs.IDs[git.Origin+tracked], refs.Branch(branch), refs.Branch(tracked))
	}
	return refs.Branch(branch)
}

// follow finds the commit whose files set up a sandbox that exists: today's tip of the source's branch. It is never
// one of the sandbox's own, since an agent could take a restriction out of those, for which nobody is asked.
func (b *base) follow(ctx context.Context, box *record.Sandbox, branch string) (err error) {
	report := box.Host.Report
	b.branch, b.commit = box.Branch, box.SettingsCommit()
	tip, err := b.fetchTip(ctx, box, branch)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		report.Warn("the project's settings are still those of %.10s: %v", b.commit, err)
	case tip != "" && tip != b.commit:
		report.Note("the project's settings are now those of %s, at %.10s", branch, tip)
		b.commit = tip
	}
	b.tree, err = b.mirror.Tree(ctx, b.commit)
	return err
}

func (b *base) fetchTip(ctx context.Context, box *record.Sandbox, branch string) (string, error) {
	if branch == "" {
		return "", nil
	}
	// The record lacks what git has to be asked about a source.
	source, err := ParseSource(ctx, box.Host, box.Source.Location)
	if err != nil {
		return "", err
	} else if source.Key != box.Source.Key {
		return "", fmt.Errorf("%s is another repository now", source.Location)
	}
	b.mirror = worktree.MirrorOf(box.Host.Home, source)
	if err := b.mirror.Update(ctx, b.transfer); err != nil {
		return "", err
	}
	if tip := b.tip(branch); tip != "" {
		return b.mirror.Commit(ctx, tip, b.transfer)
	}
	return "", fmt.Errorf("%s no longer has the branch %s", source.Name, branch)
}

// noteOwnSettings says so if somebody has edited the project's settings in the sandbox, in vain.
func (b *base) noteOwnSettings(ctx context.Context, box *record.Sandbox) {
	const largest = 1 << 20
	found, err := box.Files().Folders().Read(ctx, hostpath.Workspace, largest, config.ProjectFile)
	own, exists := found[config.ProjectFile]
	if err != nil || !exists || own.Unread != "" {
		return
	}
	for _, commit := range []string{b.commit, box.Base} {
		if tree, err := b.mirror.Tree(ctx, commit); err != nil {
			return
		} else if known, err := tree.ReadFile(ctx, config.ProjectFile); err == nil && bytes.Equal(known, own.Content) {
			return
		}
	}
	box.Host.Report.Note("the sandbox's own %s is not used, as an agent can write it: "+
		"merge it into the branch that the sandbox came from, or change your own config", config.ProjectFile)
}
