package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/worktree"
)

// mostKeptTips bounds the branches that one sandbox can leave in the mirror.
const mostKeptTips = 100

// KeepUnpushed puts each branch or HEAD of a saved checkout that was neither pushed nor
// merged on a branch below kept/, and returns those. scratch is an empty host-only folder.
func KeepUnpushed(ctx context.Context, c worktree.Checkout, scratch string, archive io.Reader, saved snapshot.Manifest) ([]string, error) {
	gitDir := filepath.Join(scratch, snapshot.SectionPrivate)
	var unpacker safefs.Unpacker
	_, err := unpacker.Section(snapshot.SectionPrivate, gitDir)
	if err == nil {
		err = unpacker.Unpack(ctx, archive, nil)
	}
	if err := errors.Join(err, unpacker.Close()); err != nil {
		return nil, err
	}
	tips, err := unpushedTips(ctx, gitDir, saved.Host, strings.TrimSpace(saved.HostHead))
	if err != nil {
		return nil, err
	}
	if len(tips) > mostKeptTips {
		return nil, fmt.Errorf("it has more than %d branches", mostKeptTips)
	}
	tips = slices.DeleteFunc(tips, func(tip string) bool { return sourceHas(ctx, c.Mirror, tip) })
	if len(tips) == 0 {
		return nil, nil
	}
	if !c.Mirror.IsCloned() {
		return nil, errors.New("its mirror is gone")
	}
	var branches []string
	var updates []worktree.RefUpdate
	for _, tip := range tips {
		branches = append(branches, c.KeptBranch(tip))
		updates = append(updates, worktree.RefUpdate{Name: git.Heads + c.KeptBranch(tip), To: tip})
	}
	// Until they have refs, only the lock keeps a purge from dropping the objects.
	return branches, c.Mirror.Locked(ctx, nil, func() error {
		if err := importCommits(ctx, c, gitDir, filepath.Join(scratch, "objects"), tips, saved.Base); err != nil {
			return err
		}
		return c.UpdateRefs(ctx, updates...)
	})
}

// unpushedTips returns those of a git directory's branches and HEAD, and of also, that no remote branch stands at.
func unpushedTips(ctx context.Context, gitDir string, also ...string) ([]string, error) {
	refs := map[string]string{}
	packed, err := safefs.Dir(gitDir).ReadFile("packed-refs", git.LargestPackedRefs)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for line := range strings.Lines(string(packed)) {
		id, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		refs[name] = id
	}
	err = safefs.In(gitDir, func(root *safefs.Root) error {
		return safefs.WalkUnlocking(ctx, gitDir, func(entry safefs.Entry) error {
			isRef := entry.Path == "HEAD" || strings.HasPrefix(entry.Path, "refs/")
			if !isRef || !entry.Info.Mode().IsRegular() || entry.Info.Size() > git.LargestRefFile {
				return nil
			}
			id, err := root.ReadFile(entry.Path, git.LargestRefFile)
			refs[entry.Path] = strings.TrimSpace(string(id))
			return err
		})
	})
	tips := map[string]bool{}
	for _, id := range also {
		tips[id] = true
	}
	for name, id := range refs {
		if name == "HEAD" || strings.HasPrefix(name, git.Heads) {
			tips[id] = true
		}
	}
	for name, id := range refs {
		if strings.HasPrefix(name, "refs/remotes/") {
			delete(tips, id)
		}
	}
	maps.DeleteFunc(tips, func(id string, _ bool) bool { return !git.IsObjectID(id) })
	return slices.Sorted(maps.Keys(tips)), err
}

// sourceHas reports whether the source is known to have a commit. One that can't be asked isn't.
func sourceHas(ctx context.Context, m *worktree.Mirror, commit string) bool {
	if id, err := m.Upstream().Commit(ctx, commit); err == nil && id != "" {
		return true
	}
	if !m.Source.Local {
		return false
	}
	user := m.Source.User()
	holder, err := user.Output(ctx, "for-each-ref", "--count=1", "--contains", commit, git.Heads, "refs/remotes/")
	return err == nil && holder != ""
}

var objectFile = regexp.MustCompile(`^([0-9a-f]{2}/[0-9a-f]+|pack/pack-[0-9a-f]+\.(pack|idx))$`)

// importCommits copies commits from an unpacked git directory into work.git, with git's object checks on.
// Git gets only the plain object files, in the new folder objects, and nothing else that the sandbox wrote.
func importCommits(ctx context.Context, c worktree.Checkout, gitDir, objects string, tips []string, base string) error {
	from, to := safefs.Dir(gitDir), safefs.Dir(objects)
	unpacked, err := c.Mirror.WithObjects(objects, string(c.Mirror.WorkObjects()))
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
	revisions := strings.Join(tips, "\n") + "\n"
	if base != "" {
		revisions += "^" + base + "\n"
	}
	work, limit := c.Mirror.Work(), "--max-input-size="+strconv.FormatInt(git.LargestPack, 10)
	return git.Connect(
		func(pack io.Writer) error {
			wanted := strings.NewReader(revisions)
			return unpacked.Pipe(ctx, wanted, pack, "pack-objects", "--revs", "--local", "--stdout", "--quiet")
		},
		func(pack io.Reader) error {
			return work.Pipe(ctx, pack, nil, "index-pack", "--stdin", "--strict", limit)
		})
}
