package merge

import (
	"context"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/safefs"
)

// leaveOutPrivate adds a commit that undoes whatever the sandbox did to the private file.
func (m *merger) leaveOutPrivate(ctx context.Context) error {
	var private, others [2][]string
	for side, commit := range []string{m.fork, m.tip} {
		out, err := m.user.Output(ctx, "ls-tree", "-z", commit)
		if err != nil {
			return err
		}
		for _, line := range git.Fields(out) {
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
	if err := m.user.Pipe(ctx, strings.NewReader(strings.Join(slices.Concat(others[1], private[0]), "")), &tree, "mktree", "-z"); err != nil {
		return err
	}
	// With the tip's own date and foundry's name, merging again makes the very same commit.
	date, err := m.user.Output(ctx, "log", "-1", "--no-show-signature", "--format=@%ct +0000", m.tip, "--")
	if err != nil {
		return err
	}
	g := m.user
	for _, role := range []string{"GIT_AUTHOR_", "GIT_COMMITTER_"} {
		g = g.WithEnv(role+"NAME=foundry", role+"EMAIL=foundry@localhost", role+"DATE="+date)
	}
	m.warn("%s committed %s, which is left out: it holds your own settings", m.name, m.Private)
	m.tip, err = g.Output(ctx, "commit-tree", "--no-gpg-sign", "-p", m.tip, "-m", "Leave out "+m.Private, strings.TrimSpace(tree.String()))
	return err
}

// disableFilters turns off the user's filters and merge drivers. The merged attributes
// choose among them, and their commands may name files that the merge brings.
func (m *merger) disableFilters(ctx context.Context) error {
	out, err := m.user.Output(ctx, "config", "--null", "--get-regexp", `^filter\..*\.(clean|smudge|process)$|^merge\..*\.driver$|^include(if\..*)?\.path$`)
	if err != nil && !git.ExitedWith(err, 1) {
		return err
	}
	off := map[string]bool{}
	for _, entry := range git.Fields(out) {
		key, value, _ := strings.Cut(entry, "\n")
		section := key[:strings.LastIndexByte(key, '.')]
		program, _, _ := strings.Cut(value, " ")
		switch program = path.Base(strings.Trim(program, `"'`)); {
		case strings.HasPrefix(key, "include"):
			m.included = append(m.included, value)
		case program == "git-lfs", program == "git-crypt", value == "true", value == "cat":
		case strings.HasPrefix(key, "merge."):
			m.user, off[section] = m.user.WithSetting(key, "git merge-file --marker-size=%L %A %O %B"), true
		default:
			m.user, off[section] = m.user.WithSetting(key, "").WithSetting(section+".required", "false"), true
		}
	}
	// A merged .lfsconfig would choose the server to download from.
	m.user = m.user.WithEnv("GIT_LFS_SKIP_SMUDGE=1")
	if len(off) > 0 {
		m.result.Warnings = append(m.result.Warnings, "these settings of your git were not used, as they could run merged files: "+safefs.NameSome(slices.Sorted(maps.Keys(off))))
	}
	return nil
}

// checkIdle refuses while the user is in the middle of something, or has staged what a commit would sweep up.
func (m *merger) checkIdle(ctx context.Context, gitDir string) error {
	err := safefs.In(gitDir, func(root *safefs.Root) error {
		if operation := git.UnderWay(root); operation != "" {
			return fault.New(fault.Refused, "a %s is under way in %s", operation, m.result.Checkout).Hint("finish or abort it first")
		}
		return nil
	})
	if err != nil {
		return err
	}
	if head, branch, err := position(ctx, m.user); err != nil {
		return err
	} else if head != m.head || branch != m.result.Branch {
		return m.headMoved()
	}
	out, err := m.user.Output(ctx, "diff-index", "--cached", "--name-status", "--no-renames", "-z", "HEAD", "--")
	if err != nil {
		return err
	}
	merged := map[string]bool{}
	for _, file := range m.result.Files {
		merged[file.Path], merged[file.From] = true, true
	}
	var staged []string
	for change := range slices.Chunk(git.Fields(out), 2) {
		if status, name := change[0], change[1]; !m.fastForward || status == "U" || merged[name] {
			staged = append(staged, name)
		}
	}
	if len(staged) > 0 {
		return fault.New(CodeWouldOverwrite, "you have staged changes in %s", safefs.NameSome(staged)).
			Hint("commit or stash them first")
	}
	return nil
}

// checkMoves refuses to change the user's settings, and to replace what isn't committed, ignored files too.
func (m *merger) checkMoves(ctx context.Context, p *mergeIntent, moves []fileMove, index map[string]indexEntry) error {
	// A disk may take names that differ in case for one. Where it doesn't, the move itself finds the clash.
	leaving := map[string]bool{}
	for _, move := range moves {
		if err := m.checkSettingsFile(move.name()); err != nil {
			return err
		}
		if move.Old != "" {
			leaving[strings.ToLower(move.name())] = true
		}
	}
	changed, err := m.changedFiles(ctx, p, moves, index)
	if err != nil {
		return err
	}
	var clashes []string
	err = safefs.In(p.Checkout, func(checkout *safefs.Root) error {
		for _, move := range moves {
			if changed[move.name()] {
				clashes = append(clashes, move.name())
			} else if move.Old == "" && (move.New != "" || move.Submodule) {
				found, err := inTheWay(checkout, move)
				if err != nil {
					return err
				}
				found = slices.DeleteFunc(found, func(name string) bool { return leaving[strings.ToLower(name)] })
				clashes = append(clashes, found...)
			}
		}
		return nil
	})
	if slices.Sort(clashes); err == nil && len(clashes) > 0 {
		return wouldOverwrite(m.name, slices.Compact(clashes))
	}
	return err
}

func wouldOverwrite(sandbox string, names []string) error {
	const format = "the merge would overwrite your changed, untracked or ignored files: %s"
	return fault.New(CodeWouldOverwrite, format, safefs.NameSome(names)).
		Hint("commit them or move them away, or leave your files alone with `foundry merge %s --branch`", sandbox)
}

// checkSettingsFile refuses a file that the user's git config includes, and the
// private one, which a rename on the user's side can still lead a change to.
func (m *merger) checkSettingsFile(name string) error {
	const hint = "read it with `foundry diff %[1]s`; then `foundry merge %[1]s --branch`, " +
		"and merge that branch yourself"
	if strings.EqualFold(name, m.Private) {
		return fault.New(fault.Refused, "%s changes %s, which holds your own settings", m.name, name).Hint(hint, m.name)
	}
	for _, included := range m.included {
		if strings.EqualFold(path.Base(name), path.Base(included)) {
			return fault.New(fault.Refused, "%s changes %s, and your git config includes %s", m.name, name, included).
				Hint(hint, m.name)
		}
	}
	return nil
}

// changedFiles lists the tracked files with uncommitted changes. It has git look
// also at those of the moves that the user has told it to take for unchanged.
func (m *merger) changedFiles(ctx context.Context, p *mergeIntent, moves []fileMove, index map[string]indexEntry) (
	map[string]bool, error,
) {
	var unwatched strings.Builder
	for _, move := range moves {
		if move.Old != "" && index[move.name()].unwatched {
			unwatched.WriteString(move.name() + "\x00")
		}
	}
	g := m.user
	if unwatched.Len() > 0 {
		const copied = "index.watched"
		g = g.WithEnv("GIT_INDEX_FILE=" + filepath.Join(string(p.draftDir()), copied))
		if err := p.copyIndex(copied); err != nil {
			return nil, err
		}
		for _, option := range []string{"--no-assume-unchanged", "--no-skip-worktree"} {
			names := strings.NewReader(unwatched.String())
			if err := g.Pipe(ctx, names, nil, "update-index", option, "-z", "--stdin"); err != nil {
				return nil, err
			}
		}
	}
	status, err := g.Output(ctx, "status", "--porcelain", "-z", "--no-renames",
		"--untracked-files=no", "--ignore-submodules=all")
	if err != nil {
		return nil, err
	}
	changed := map[string]bool{}
	for _, entry := range git.Fields(status) {
		changed[entry[len("XY "):]] = true
	}
	return changed, nil
}

// inTheWay lists the files that stand in a new file's place, or in that of one of its folders.
func inTheWay(checkout *safefs.Root, move fileMove) ([]string, error) {
	name := ""
	for part := range strings.SplitSeq(move.name(), "/") {
		name = path.Join(name, part)
		if info, err := checkout.Lstat(name); absent(err) {
			return nil, nil
		} else if err != nil || !info.IsDir() {
			return []string{name}, err
		}
	}
	if move.Submodule {
		return nil, nil
	}
	return filesBelow(checkout, name)
}

func filesBelow(root *safefs.Root, dir string) (found []string, err error) {
	entries, err := root.ReadDir(dir)
	for _, entry := range entries {
		below := []string{dir + "/" + entry.Name()}
		if entry.IsDir() {
			if below, err = filesBelow(root, below[0]); err != nil {
				return nil, err
			}
		}
		found = append(found, below...)
	}
	return found, err
}
