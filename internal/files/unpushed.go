package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"foundry/internal/fileops"
	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/worktree"
)

// mostKeptTips bounds the branches that one sandbox can leave in the mirror.
const mostKeptTips = 100

// KeepUnpushed puts each branch or HEAD of a saved checkout that was neither pushed nor merged on a branch below kept/,
// and returns those. scratch is an empty folder that only the host writes.
func KeepUnpushed(
	ctx context.Context, c worktree.Checkout, scratch string, archive io.Reader, saved snapshot.Manifest,
) (branches []string, err error) {
	gitDir := filepath.Join(scratch, snapshot.SectionGitDir)
	var unpacker safefs.Unpacker
	if _, err = unpacker.Section(snapshot.SectionGitDir, gitDir); err == nil {
		err = unpacker.Unpack(ctx, archive, nil)
	}
	if err := errors.Join(err, unpacker.Close()); err != nil {
		return nil, err
	}
	tips, err := unpushedTips(ctx, gitDir, saved.Host, saved.HostHead)
	if err != nil {
		return nil, err
	}
	if len(tips) > mostKeptTips {
		return nil, fmt.Errorf("it has more than %d branches", mostKeptTips)
	}
	if tips = slices.DeleteFunc(tips, func(tip string) bool { return sourceHas(ctx, c.Mirror, tip) }); len(tips) == 0 {
		return nil, nil
	}
	if !c.Mirror.Exists() {
		return nil, errors.New("its mirror is gone")
	}
	var updates []git.RefUpdate
	for _, tip := range tips {
		branches, updates = append(branches, c.Refs().KeptBranch(tip)), append(updates, c.Refs().Keep(tip))
	}
	if saved.Base != "" {
		tips = append(tips, "^"+saved.Base)
	}
	// Until they have refs, only the lock keeps a purge from dropping the objects.
	return branches, c.Mirror.WithLock(ctx, nil, func() error {
		if err := importCommits(ctx, c.Mirror, gitDir, filepath.Join(scratch, "objects"), tips); err != nil {
			return err
		}
		return c.Refs().Update(ctx, updates...)
	})
}

// unpushedTips returns those of a git directory's branches and HEAD, and of tips, that no remote branch stands at.
func unpushedTips(ctx context.Context, gitDir string, tips ...string) ([]string, error) {
	refs, err := fileops.AllRefs(ctx, gitDir, safefs.WalkUnlocking)
	pushed := map[string]bool{}
	for name, id := range refs {
		if strings.HasPrefix(name, git.Remotes) {
			pushed[id] = true
		}
	}
	return slices.DeleteFunc(tipsOf(refs, tips...), func(id string) bool { return pushed[id] }), err
}

// tipsOf returns the commits of HEAD and of the branches, and those of others that are commits, each once.
func tipsOf(refs map[string]string, others ...string) (tips []string) {
	for name, id := range refs {
		if name == "HEAD" || strings.HasPrefix(name, git.Heads) {
			tips = append(tips, id)
		}
	}
	for _, id := range others {
		tips = append(tips, strings.TrimSpace(id))
	}
	slices.Sort(tips)
	return slices.DeleteFunc(slices.Compact(tips), func(id string) bool { return !git.IsObjectID(id) })
}

// sourceHas reports whether the source is known to have a commit. One that can't be asked isn't.
func sourceHas(ctx context.Context, m *worktree.Mirror, commit string) bool {
	if id, err := m.Upstream().Commit(ctx, commit); err == nil && id != "" {
		return true
	}
	if !m.Source.Local {
		return false
	}
	holders, err := m.Source.Git().Refs(ctx, "--count=1", "--contains", commit, git.Heads, git.Remotes)
	return err == nil && len(holders) > 0
}

var objectFile = regexp.MustCompile(`^([0-9a-f]{2}/[0-9a-f]+|pack/pack-[0-9a-f]+\.(pack|idx))$`)

// importCommits copies revisions from an unpacked git directory into work.git, with git's object checks on. Git gets
// only the plain object files, in the new folder objects, and nothing else that the sandbox wrote.
func importCommits(ctx context.Context, m *worktree.Mirror, gitDir, objects string, revisions []string) error {
	from, to := safefs.Dir(gitDir), safefs.Dir(objects)
	quarantine, err := worktree.NewQuarantine(m, objects)
	if err != nil {
		return err
	}
	err = safefs.WalkUnlocking(ctx, filepath.Join(gitDir, "objects"), func(entry safefs.Entry) error {
		if !entry.Info.Mode().IsRegular() || !objectFile.MatchString(entry.Path) {
			return nil
		}
		return errors.Join(to.MkdirAll(path.Dir(entry.Path)), from.Rename("objects/"+entry.Path, to, entry.Path))
	})
	if err != nil {
		return err
	}
	return quarantine.Repo.Read(ctx, strings.NewReader(strings.Join(revisions, "\n")+"\n"),
		func(pack io.Reader) error { return worktree.IndexPack(ctx, m.Work(), pack) },
		"pack-objects", "--revs", "--local", "--stdout", "--quiet")
}
