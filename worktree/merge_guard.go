package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"foundry/internal/fault"
)

// leaveOutPrivate adds a commit that undoes whatever the sandbox did to the private file.
func (m *merger) leaveOutPrivate(ctx context.Context) error {
	var private, others [2][]string
	for side, commit := range []string{m.fork, m.tip} {
		out, err := m.user.output(ctx, "ls-tree", "-z", commit)
		if err != nil {
			return err
		}
		for _, line := range fields(out) {
			if _, name, _ := strings.Cut(line, "\t"); strings.EqualFold(name, m.Private) {
				private[side] = append(private[side], line+"\x00")
			} else {
				others[side] = append(others[side], line+"\x00")
			}
		}
	}
	if slices.Equal(private[0], private[1]) {
		return nil
	}
	var tree strings.Builder
	if err := m.user.pipe(ctx, strings.NewReader(strings.Join(slices.Concat(others[1], private[0]), "")), &tree, "mktree", "-z"); err != nil {
		return err
	}
	// With the tip's own date and foundry's name, merging again makes the very same commit.
	date, err := m.user.output(ctx, "log", "-1", "--no-show-signature", "--format=@%ct +0000", m.tip, "--")
	if err != nil {
		return err
	}
	g := m.user
	for _, role := range []string{"GIT_AUTHOR_", "GIT_COMMITTER_"} {
		g = g.withEnv(role+"NAME=foundry", role+"EMAIL=foundry@localhost", role+"DATE="+date)
	}
	m.result.Warnings = append(m.result.Warnings, fmt.Sprintf("%s committed %s, which is left out: it holds your own settings", m.name, m.Private))
	m.tip, err = g.output(ctx, "commit-tree", "--no-gpg-sign", "-p", m.tip, "-m", "Leave out "+m.Private, strings.TrimSpace(tree.String()))
	return err
}

// disarm turns off the user's filters and merge drivers. The merged attributes
// choose among them, and their commands may name files that the merge brings.
func (m *merger) disarm(ctx context.Context) error {
	out, err := m.user.output(ctx, "config", "--null", "--get-regexp", `^filter\..*\.(clean|smudge|process)$|^merge\..*\.driver$|^include(if\..*)?\.path$`)
	if err != nil && !exitedWith(err, 1) {
		return err
	}
	off := map[string]bool{}
	for _, entry := range fields(out) {
		key, value, _ := strings.Cut(entry, "\n")
		section := key[:strings.LastIndexByte(key, '.')]
		program, _, _ := strings.Cut(value, " ")
		switch program = path.Base(strings.Trim(program, `"'`)); {
		case strings.HasPrefix(key, "include"):
			if err := m.checkIncluded(value); err != nil {
				return err
			}
		case program == "git-lfs", program == "git-crypt", value == "true", value == "cat":
		case strings.HasPrefix(key, "merge."):
			m.user, off[section] = m.user.withConfig(key+"=git merge-file --marker-size=%L %A %O %B"), true
		default:
			m.user, off[section] = m.user.withConfig(key+"=", section+".required=false"), true
		}
	}
	// A merged .lfsconfig would choose the server to download from.
	m.user = m.user.withEnv("GIT_LFS_SKIP_SMUDGE=1")
	if len(off) > 0 {
		m.result.Warnings = append(m.result.Warnings, "these settings of your git were not used, as they could run merged files: "+nameSome(slices.Sorted(maps.Keys(off))))
	}
	return nil
}

// checkIncluded refuses to change a file that the user's git config includes.
func (m *merger) checkIncluded(included string) error {
	for _, file := range m.result.Files {
		if strings.EqualFold(path.Base(file.Path), path.Base(included)) {
			return fault.New(fault.Refused, "%s changes %s, and your git config includes %s", m.name, file.Path, included).
				Hint("read it with `foundry diff %[1]s`; then `foundry merge %[1]s --branch`, and merge that branch yourself", m.name)
		}
	}
	return nil
}

// checkOverwrites refuses to replace what isn't committed. Git would too, except for ignored files.
func (m *merger) checkOverwrites(ctx context.Context) error {
	ours, err := listTree(ctx, m.user, m.head)
	if err != nil {
		return err
	}
	status, err := m.user.output(ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=all")
	if err != nil {
		return err
	}
	changed := map[string]bool{}
	for _, entry := range fields(status) {
		changed[entry[len("XY "):]] = true
	}
	var clashes []string
	for _, file := range m.result.Files {
		if file.Status == Renamed && changed[file.From] {
			clashes = append(clashes, file.From)
		}
		switch {
		case ours.entries[file.Path] == file.now:
		case changed[file.Path]:
			clashes = append(clashes, file.Path)
		case file.Status != Deleted:
			found, err := inTheWay(m.result.Checkout, file, ours)
			if err != nil {
				return err
			}
			clashes = append(clashes, found...)
		}
	}
	if slices.Sort(clashes); len(clashes) > 0 {
		return fault.New(CodeWouldOverwrite, "the merge would overwrite your changed, untracked or ignored files: %s", nameSome(slices.Compact(clashes))).
			Hint("commit them or move them away, or leave your files alone with `foundry merge %s --branch`", m.name)
	}
	return nil
}

// inTheWay lists the files that ours lacks and that stand in file's place, or in that of one of its folders.
func inTheWay(top string, file FileChange, ours *Tree) (found []string, err error) {
	name := ""
	for part := range strings.SplitSeq(file.Path, "/") {
		name = path.Join(name, part)
		info, err := os.Lstat(filepath.Join(top, name))
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		if _, tracked := ours.entries[name]; !info.IsDir() && tracked {
			return nil, nil
		} else if !info.IsDir() {
			return []string{name}, nil
		}
	}
	if file.now.mode == modeGitlink {
		return nil, nil
	}
	err = fs.WalkDir(os.DirFS(top), name, func(below string, entry fs.DirEntry, err error) error {
		if _, tracked := ours.entries[below]; err == nil && !entry.IsDir() && !tracked {
			found = append(found, below)
		}
		return err
	})
	return found, err
}
