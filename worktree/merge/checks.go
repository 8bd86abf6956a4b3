package merge

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/worktree"
)

// leaveOutPrivate adds a commit that undoes whatever the sandbox did to the private file.
func (m *merger) leaveOutPrivate(ctx context.Context) error {
	const fork, tip = 0, 1
	var private, others [2]strings.Builder
	for side, commit := range []string{fork: m.fork, tip: m.tip} {
		out, err := m.user.Output(ctx, "ls-tree", "-z", commit)
		if err != nil {
			return err
		}
		for _, line := range git.Fields(out) {
			if _, name, _ := strings.Cut(line, "\t"); strings.EqualFold(name, m.Private) {
				private[side].WriteString(line + "\x00")
			} else {
				others[side].WriteString(line + "\x00")
			}
		}
	}
	if private[fork].String() == private[tip].String() {
		return nil
	}
	tree, err := m.user.OutputWith(ctx, strings.NewReader(others[tip].String()+private[fork].String()), "mktree", "-z")
	if err != nil {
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
	m.tip, err = g.Output(ctx, "commit-tree", "--no-gpg-sign", "-p", m.tip, "-m", "Leave out "+m.Private, tree)
	return err
}

// disableFilters turns off the user's filters and merge drivers. The merged attributes
// choose among them, and their commands may name files that the merge brings.
func (m *merger) disableFilters(ctx context.Context) error {
	settings, err := m.user.Settings(ctx,
		`^filter\..*\.(clean|smudge|process)$|^merge\..*\.driver$|^include(if\..*)?\.path$`)
	off := map[string]bool{}
	for _, s := range settings {
		key, value := s.Key, s.Value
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
		m.warn("these settings of your git were not used, as they could run merged files: %s",
			safefs.AbridgeList(slices.Sorted(maps.Keys(off))))
	}
	return err
}

// checkIdle refuses while the user is in the middle of something, or has staged what a commit would include.
func (m *merger) checkIdle(ctx context.Context, gitDir string) error {
	if operation, err := git.Operation(gitDir); err != nil {
		return err
	} else if operation != "" {
		return fault.New(fault.Refused, "a %s is under way in %s", operation, m.result.Checkout).
			Hint("finish or abort it first")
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
		return fault.New(CodeWouldOverwrite, "you have staged changes in %s", safefs.AbridgeList(staged)).
			Hint("commit or stash them first")
	}
	return nil
}

// moveCheck keeps a merge from changing the user's settings, and from replacing what isn't committed, ignored files
// too.
type moveCheck struct {
	intent *intent
	user   git.Repo
	index  index // the user's
	// private is the user's own settings file, and included are the files that their git config includes.
	private  string
	included []string
}

func (c moveCheck) run(ctx context.Context, moves []fileMove) error {
	// A disk may take names that differ in case for one. Where it doesn't, the move itself finds the clash.
	leaving := map[string]bool{}
	for _, move := range moves {
		if err := c.checkSettingsFile(move.name()); err != nil {
			return err
		}
		if move.Old != "" {
			leaving[strings.ToLower(move.name())] = true
		}
	}
	changed, err := c.changedFiles(ctx, moves)
	if err != nil {
		return err
	}
	var clashes []string
	err = safefs.In(c.intent.Checkout, func(checkout *safefs.Root) error {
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
		return wouldOverwrite(c.intent.Sandbox, slices.Compact(clashes))
	}
	return err
}

func wouldOverwrite(sandbox string, names []string) error {
	const format = "the merge would overwrite your changed, untracked or ignored files: %s"
	return fault.New(CodeWouldOverwrite, format, safefs.AbridgeList(names)).
		Hint("commit them or move them away, or leave your files alone with `foundry merge %s --branch`", sandbox)
}

// checkSettingsFile also looks for the private file, which a rename on the user's side can still lead a change to.
func (c moveCheck) checkSettingsFile(name string) error {
	const hint = "read it with `foundry diff %[1]s`; then `foundry merge %[1]s --branch`, " +
		"and merge that branch yourself"
	refuse := func(why string) error {
		return fault.New(fault.Refused, "%s changes %s, %s", c.intent.Sandbox, name, why).Hint(hint, c.intent.Sandbox)
	}
	if strings.EqualFold(name, c.private) {
		return refuse("which holds your own settings")
	}
	for _, included := range c.included {
		if strings.EqualFold(path.Base(name), path.Base(included)) {
			return refuse("and your git config includes " + included)
		}
	}
	return nil
}

// changedFiles lists the tracked files with uncommitted changes. It has git look also at those of the moves that the
// user has told it to take for unchanged.
func (c moveCheck) changedFiles(ctx context.Context, moves []fileMove) (map[string]bool, error) {
	var unwatched strings.Builder
	for _, move := range moves {
		if move.Old != "" && c.index[move.name()].unwatched {
			unwatched.WriteString(move.name() + "\x00")
		}
	}
	g := c.user
	if unwatched.Len() > 0 {
		const copied = "index.watched"
		g = g.WithIndex(c.intent.draftFile(copied))
		err := c.intent.copyIndex(copied)
		for _, option := range []string{"--no-assume-unchanged", "--no-skip-worktree"} {
			if err == nil {
				err = g.Pipe(ctx, strings.NewReader(unwatched.String()), nil, "update-index", option, "-z", "--stdin")
			}
		}
		if err != nil {
			return nil, err
		}
	}
	names, err := worktree.ChangedPaths(ctx, g, "--untracked-files=no", "--ignore-submodules=all")
	changed := map[string]bool{}
	for _, name := range names {
		changed[name] = true
	}
	return changed, err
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
