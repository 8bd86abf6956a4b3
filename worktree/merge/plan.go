package merge

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/state"
)

// begin records the intent to merge. Whatever follows, the caller ends it.
func (m *merger) begin(ctx context.Context) (*intent, error) {
	gitDir, err := m.user.Output(ctx, "rev-parse", "--absolute-git-dir")
	if err != nil {
		return nil, err
	}
	p := &intent{
		Version: intentVersion, Sandbox: m.name, Checkout: m.result.Checkout, GitDir: gitDir, Cwd: m.Dir,
		Draft: "foundry-merge-" + strings.ToLower(rand.Text()[:10]), DryRun: m.DryRun,
	}
	if p.Files = p.draftFile("files"); !canRename(gitDir, p.Checkout) {
		p.Files = filepath.Join(p.Checkout, "."+p.Draft)
	}
	key := fmt.Sprintf("%.8x", sha256.Sum256([]byte(gitDir)))
	p.record, err = state.RecordIntent(ctx, m.mirror.Home, intentKind, key, p, nil)
	if errors.Is(err, state.ErrUnfinished) {
		return nil, fault.New(fault.Refused, "an earlier merge into %s has not been recovered", p.Checkout).
			Hint("`foundry list` tries again, and says what stands in the way")
	}
	return p, err
}

// canRename reports whether a file can be renamed from a git directory into a checkout.
func canRename(gitDir, checkout string) bool {
	var inner, outer syscall.Stat_t
	return filepath.Dir(gitDir) == checkout &&
		syscall.Stat(gitDir, &inner) == nil && syscall.Stat(checkout, &outer) == nil && inner.Dev == outer.Dev
}

// plan has git merge in a draft, and returns what that changes. The user's files, index and refs stay as they are.
func (m *merger) plan(ctx context.Context, p *intent) (*mergePlan, error) {
	if err := p.lockIndex(); errors.Is(err, fs.ErrExist) {
		return nil, fault.New(fault.Refused, "another git is at work in %s", p.Checkout).
			Hint("wait for it, or if none is running remove %s", filepath.Join(p.GitDir, "index.lock"))
	} else if err != nil {
		return nil, err
	}
	if err := errors.Join(crashpoint.At("merge.locked"), m.checkIdle(ctx, p.GitDir)); err != nil {
		return nil, err
	}
	d := draft{p, m.user.WithIndex(p.draftFile(draftIndex))}
	d.git.Checkout, d.git.Dir, d.git.WorkTree = "", p.GitDir, filepath.Join(p.Files, newFiles)
	err := d.merge(ctx, m.head, m.tip, m.bases)
	if err == nil && !m.DryRun {
		err = m.fillPointers(ctx, d)
	}
	if err == nil {
		err = d.keepIndexTime()
	}
	if err := errors.Join(err, crashpoint.At("merge.drafted")); err != nil {
		return nil, err
	}
	before, err := listIndex(ctx, m.user)
	if err != nil {
		return nil, err
	}
	after, err := listIndex(ctx, d.git)
	if err != nil {
		return nil, err
	}
	m.result.Conflicts = after.conflicts()
	plan := &mergePlan{Branch: m.result.Branch, Head: m.head}
	if plan.Moves, err = d.listMoves(ctx, before, after); err != nil {
		return nil, err
	}
	if err := (moveCheck{p, m.user, before, m.Private, m.included}).run(ctx, plan.Moves); err != nil {
		return nil, err
	}
	if plan.Message, err = m.commitMessage(ctx); err != nil {
		return nil, err
	}
	if len(m.result.Conflicts) == 0 {
		plan.Commit, err = m.commit(ctx, d.git, plan.Message)
	} else if !m.Squash {
		plan.MergeHead = m.tip
	}
	if err == nil && m.Squash && !m.DryRun && plan.Commit != m.head {
		err = m.recordSquash(ctx, plan, after)
	}
	return plan, err
}

// index is the content of git's index, by path.
type index map[string]indexEntry

type indexEntry struct {
	// state is "MODE ID", or unmerged.
	state string
	// unwatched says that `git status` takes the file for unchanged, without a look.
	unwatched bool
}

const unmerged = "unmerged"

func (e indexEntry) isFile() bool {
	return e.state != "" && !strings.HasPrefix(e.state, git.ModeGitlink)
}

func listIndex(ctx context.Context, g git.Repo) (index, error) {
	out, err := g.Output(ctx, "ls-files", "--stage", "-v", "-z")
	entries := index{}
	for _, line := range git.Fields(out) {
		facts, name, _ := strings.Cut(line, "\t")
		tag, facts, _ := strings.Cut(facts, " ")
		entry, merged := strings.CutSuffix(facts, " 0")
		if !merged {
			entry = unmerged
		}
		entries[name] = indexEntry{entry, tag != "H"}
	}
	return entries, err
}

func (x index) conflicts() []string {
	names := []string{}
	for name, entry := range x {
		if entry.state == unmerged {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// setting returns one value of the user's git config, with a boolean spelled "true" or "false".
func setting(ctx context.Context, user git.Repo, key string) (string, error) {
	return user.Output(ctx, "config", "--type=bool-or-str", "--default=unset", "--get", key)
}

// obeyConfig applies what the user's config says of fast-forwards and signatures, as `git merge` would.
func (m *merger) obeyConfig(ctx context.Context) error {
	ff, err := setting(ctx, m.user, "merge.ff")
	if err != nil {
		return err
	}
	options, err := setting(ctx, m.user, "branch."+m.result.Branch+".mergeOptions")
	if err != nil {
		return err
	}
	for option := range strings.FieldsSeq(options) {
		if value, ok := map[string]string{"--ff": "true", "--no-ff": "false", "--ff-only": "only"}[option]; ok {
			ff = value
		}
	}
	m.fastForward = !m.Squash && ff != "false" && slices.Equal(m.bases, []string{m.head})
	if ff == "only" && !m.Squash && !m.fastForward {
		return fault.New(fault.Git, "your git config allows only fast-forwards, and %s is behind your branch", m.name).
			Hint("use --squash or --branch")
	}
	if verify, err := setting(ctx, m.user, "merge.verifySignatures"); err != nil || verify != "true" {
		return err
	}
	signature, err := m.user.Output(ctx, "log", "-1", "--no-show-signature", "--format=%G?", m.tip, "--")
	if err == nil && signature != "G" {
		return fault.New(fault.Git, "commit %.10s has no trusted signature, and merge.verifySignatures is on", m.tip).
			Hint("use --branch, and merge that branch yourself")
	}
	return err
}

// commit returns where HEAD goes, and makes that commit of the draft's index if need be.
func (m *merger) commit(ctx context.Context, drafting git.Repo, message string) (string, error) {
	if m.fastForward {
		return m.tip, nil
	}
	tree, err := drafting.Output(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	args := []string{"commit-tree", tree, "-p", m.head}
	if !m.Squash {
		args = append(args, "-p", m.tip)
	} else if before, err := m.user.Output(ctx, "rev-parse", m.head+"^{tree}"); err != nil || before == tree {
		return m.head, err
	}
	if sign, err := setting(ctx, m.user, "commit.gpgSign"); err != nil {
		return "", err
	} else if sign == "true" && !m.DryRun {
		args = append(args, "--gpg-sign")
	}
	return m.user.OutputWith(ctx, strings.NewReader(message), args...)
}

func (m *merger) commitMessage(ctx context.Context) (string, error) {
	message := m.message()
	if !m.Squash && !m.fastForward {
		// This adds the list of commits that merge.log asks for.
		heads := strings.NewReader(m.tip + "\t\tcommit '" + m.tip + "'\n")
		var err error
		if message, err = m.user.OutputWith(ctx, heads, "fmt-merge-msg", "--message", message); err != nil {
			return "", err
		}
	}
	message, err := m.user.OutputWith(ctx, strings.NewReader(message), "stripspace")
	return message + "\n", err
}

func (m *merger) message() string {
	switch commits := m.result.Commits; {
	case strings.TrimSpace(m.Message) != "":
		return m.Message
	case !m.Squash:
		return "Merge the sandbox " + m.name
	case len(commits) == 1 && commits[0].Subject != "":
		return commits[0].Subject
	}
	message := "Squash the sandbox " + m.name + "\n\n"
	for _, commit := range slices.Backward(m.result.Commits) {
		message += "* " + commit.Subject + "\n"
	}
	return message
}
