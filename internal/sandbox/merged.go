package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"foundry/internal/files"
	"foundry/internal/git"
	"foundry/internal/record"
	"foundry/internal/saved"
	"foundry/worktree"
)

// Unmerged names the kinds of work that would be lost with a sandbox: "commits", "changes" and "stash".
type Unmerged []string

// String describes it in a sentence.
func (u Unmerged) String() string {
	words := strings.NewReplacer(
		"commits", "unmerged commits", "changes", "uncommitted changes", "stash", "stashed changes")
	return words.Replace(strings.Join(u, " and "))
}

// unmergedIn is nil where it finds nothing, but can't be sure of that. The commit merged is known to be so.
func unmergedIn(ctx context.Context, box *record.Sandbox, contents files.Contents, merged string) (Unmerged, error) {
	found, tips := Unmerged{}, slices.DeleteFunc(contents.Tips, func(tip string) bool { return tip == merged })
	if has, err := anyUnmerged(ctx, box, tips); err != nil {
		return nil, err
	} else if has {
		found = append(found, "commits")
	}
	if contents.Uncommitted != nil && *contents.Uncommitted {
		found = append(found, "changes")
	}
	if contents.Stashed {
		found = append(found, "stash")
	}
	if len(found) == 0 && contents.Uncommitted == nil {
		return nil, nil
	}
	return found, nil
}

func anyUnmerged(ctx context.Context, box *record.Sandbox, tips []string) (bool, error) {
	const mostTips = 100
	if len(tips) > mostTips {
		return true, nil
	}
	for _, tip := range tips {
		// The base is not the sandbox's work, unless the mirror had lost it and a commit of the sandbox's stands in.
		if mirror := box.Checkout().Mirror; tip == box.Base && mirror.Exists() {
			if id, err := mirror.Upstream().Commit(ctx, tip); err != nil {
				return false, err
			} else if id != "" {
				continue
			}
		}
		if merged, err := IsMerged(ctx, box, tip); !merged {
			return err == nil, err
		}
	}
	return false, nil
}

// UnmergedInTrash says what each entry holds that its target branch lacks, as the host knows that. It sends no
// traffic. Where that can't be told, the answer is nil.
func UnmergedInTrash(ctx context.Context, host *record.Host, entries []saved.TrashEntry) []Unmerged {
	ctx, cancel := context.WithTimeoutCause(ctx, record.CommandTimeout,
		fmt.Errorf("the trash could not be read within %s", record.CommandTimeout))
	defer cancel()
	all := make([]Unmerged, len(entries))
	InParallel(len(entries), func(i int) {
		entry := entries[i]
		if entry.Damage != nil || entry.Sandbox.Base == "" {
			return
		}
		contents, err := entry.Contents(ctx, host)
		if err == nil {
			all[i], err = unmergedIn(ctx, &record.Sandbox{Record: entry.Sandbox, Host: host}, contents, entry.Merged)
		}
		if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
			host.Report.Warn("it is unknown whether %s (%s) holds unmerged work: %v", entry.Sandbox.Name, entry.ID, err)
		}
	})
	return all
}

// keepMerged returns the sandboxes whose commits are merged. For the others it first asks the origin, where a pull
// request may have been merged.
func keepMerged(ctx context.Context, boxes []*record.Sandbox) []*record.Sandbox {
	merged := make([]*record.Sandbox, len(boxes))
	InParallel(len(boxes), func(i int) {
		var tip string
		box := boxes[i]
		err := cmp.Or(box.Damage, box.CheckFolders())
		if err == nil {
			tip, err = mergedTip(ctx, box)
		}
		if err == nil && tip == "" {
			if _, err = Target(ctx, box, true); err == nil {
				tip, err = mergedTip(ctx, box)
			}
		}
		if tip != "" {
			merged[i] = box
		} else if err != nil && ctx.Err() == nil {
			box.Host.Report.Warn("%s is left alone, as it is unknown whether its work was merged: %v", box.Name, err)
		}
	})
	return slices.DeleteFunc(merged, func(box *record.Sandbox) bool { return box == nil })
}

// mergedTip returns the sandbox's commit, if it has made commits and all of them are merged, and otherwise "".
func mergedTip(ctx context.Context, box *record.Sandbox) (string, error) {
	status, err := box.Checkout().SyncStatus()
	if err == nil && (status.State == worktree.Pending || box.InVolumes()) {
		status, err = Sync(ctx, box)
	}
	if err != nil {
		return "", err
	}
	tip, lacking, err := box.Checkout().LastTip(status)
	if err != nil || lacking {
		return "", err
	}
	position, err := PositionOf(ctx, box, tip)
	if err == nil && position.Warning != "" {
		err = errors.New(position.Warning)
	}
	if err != nil || !position.Merged {
		return "", err
	}
	return tip, nil
}

// lastSeenMerged returns the commit that the last look at the sandbox found merged, or "".
func lastSeenMerged(box *record.Sandbox) string {
	if note := readPositionNote(box); note.Position.Merged {
		return note.Tip
	}
	return ""
}

// unmergedReason says what work the sandbox has beside its merged commits, or is "" if it has none.
func unmergedReason(ctx context.Context, box *record.Sandbox) (string, error) {
	tip, err := mergedTip(ctx, box)
	if err != nil || tip == "" {
		return "it has unmerged commits", err
	}
	if operation, err := git.Operation(box.Checkout().SandboxGitDir()); err != nil || operation != "" {
		return "a " + operation + " is under way in it", err
	}
	contents, err := files.ReadContents(ctx, box.Checkout())
	if err != nil {
		return "", err
	}
	if contents.Uncommitted, err = hasChanges(ctx, box); err != nil {
		return "", err
	}
	found, err := unmergedIn(ctx, box, contents, tip)
	if len(found) == 0 {
		return "", err
	}
	return "it has " + strings.Replace(found.String(), "commits", "commits on another branch", 1), nil
}

// hasChanges takes the word of the sandbox's git. By lying, a sandbox can only have itself destroyed.
func hasChanges(ctx context.Context, box *record.Sandbox) (*bool, error) {
	ctx, cancel := git.WithGuestTimeout(ctx)
	defer cancel()
	var changed bool
	err := box.WithLock(ctx, record.InspectLock, func() (err error) {
		inside := OpenGit(box)
		changed, err = worktree.SandboxGit(inside).
			Prints(ctx, "status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none")
		return errors.Join(err, inside.Close())
	})
	return &changed, err
}
