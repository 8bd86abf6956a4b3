package files

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/fileops"
	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/worktree"
)

// Contents is the work in a checkout, as the host reads it from the files. It is a stored format.
type Contents struct {
	// Tips are the commits of HEAD and of the branches, in the sandbox and on the host.
	Tips    []string `json:"tips"`
	Stashed bool     `json:"stashed"`
	// Uncommitted is nil if the host can't tell.
	Uncommitted *bool `json:"uncommitted"`
}

// ReadContents reads the refs of a checkout that may be in use. It leaves Uncommitted nil.
func ReadContents(ctx context.Context, c worktree.Checkout) (Contents, error) {
	refs, unread := fileops.AllRefs(ctx, c.SandboxGitDir(), safefs.Walk)
	commit, noCommit := c.HostCommit()
	head, noHead := c.HostHead()
	return contentsOf(refs, commit, head), errors.Join(unread, noCommit, noHead)
}

func contentsOf(refs map[string]string, onHost ...string) Contents {
	return Contents{Tips: tipsOf(refs, onHost...), Stashed: refs["refs/stash"] != ""}
}

// ReadSavedContents looks into an archive that Save wrote, of a checkout whose submodules came from modules. scratch is
// an empty folder that only the host writes.
func ReadSavedContents(
	ctx context.Context, c worktree.Checkout, modules []worktree.Source,
	scratch string, archive io.Reader, saved snapshot.Manifest,
) (Contents, error) {
	base, err := baseTree(ctx, c, saved.Base)
	if err != nil {
		return Contents{}, err
	}
	w := snapshot.Workspace{
		Files:  snapshot.Folder{Path: filepath.Join(scratch, snapshot.SectionFiles), Guest: worktree.GuestWorkspace},
		GitDir: snapshot.Folder{Path: filepath.Join(scratch, snapshot.SectionGitDir), Guest: worktree.GuestGitDir},
	}
	var unpacker safefs.Unpacker
	var unchanged []string
	files, noFiles := unpacker.Section(snapshot.SectionFiles, w.Files.Path)
	_, noGitDir := unpacker.Section(snapshot.SectionGitDir, w.GitDir.Path)
	unpacker.Room, err = roomFor(saved, scratch)
	if err = errors.Join(noFiles, noGitDir, err); err == nil {
		unchanged, err = snapshot.Unpack(ctx, &unpacker, archive, maps.Keys(base.Entries))
	}
	if err == nil {
		// The archive leaves out what the base has, but the rules for ignoring must lie beside the files.
		rules := slices.DeleteFunc(slices.Clone(unchanged), func(name string) bool {
			return path.Base(name) != ".gitignore" || !base.Entries[name].FileMode().IsRegular()
		})
		err = base.ReadEach(ctx, rules, func(name string, mode fs.FileMode, content io.Reader) error {
			return files.Write(name, content, mode)
		})
	}
	if err := errors.Join(err, unpacker.Close()); err != nil {
		return Contents{}, err
	}
	refs, err := fileops.AllRefs(ctx, w.GitDir.Path, safefs.WalkUnlocking)
	if err != nil {
		return Contents{}, err
	}
	contents, head := contentsOf(refs, saved.Host, saved.HostHead), refs["HEAD"]
	if branch, onBranch := strings.CutPrefix(head, "ref: "); onBranch {
		head = refs[branch]
	}
	if !git.IsObjectID(head) {
		return contents, nil
	}
	if has, err := c.Mirror.Has(ctx, head); !has {
		return contents, err
	}
	tree, err := c.Mirror.Tree(ctx, head)
	if err != nil {
		return contents, err
	}
	found := &comparison{Workspace: w, same: snapshot.Paths{}}
	found.Base = map[string]snapshot.Blob{}
	for _, source := range modules {
		found.modules = append(found.modules, worktree.MirrorOf(c.Mirror.Home, source))
	}
	for _, name := range unchanged {
		found.same[name], found.changed = true, found.changed || base.Entries[name] != tree.Entries[name]
	}
	err = found.addRepository(ctx, "", w.GitDir.Path, tree)
	if err == nil && !found.changed {
		found.changed, err = found.Differs(ctx, found.same, saved.Umask)
	}
	if contents.Stashed = contents.Stashed || found.stashed; found.changed || !found.unsure {
		contents.Uncommitted = &found.changed
	}
	return contents, err
}
