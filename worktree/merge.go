package worktree

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/safefs"
)

// MergeRequest says where a sandbox's commits go, and how.
type MergeRequest struct {
	// Dir is any folder of the user's checkout.
	Dir    string
	Squash bool
	// BranchOnly makes a branch, called Branch if that is set, and changes no file.
	BranchOnly bool
	Branch     string
	// Message is that of a merge or squash commit. It may be empty.
	Message string
	// Private is a file at the repository's top that is never brought in.
	Private string
}

// MergeResult is how a merge ended, in one word.
type MergeResult string

// The results of a merge.
const (
	UpToDate    MergeResult = "up_to_date"
	FastForward MergeResult = "fast_forward"
	MergeCommit MergeResult = "merged"
	Squashed    MergeResult = "squashed"
	Branched    MergeResult = "branched"
	Conflicted  MergeResult = "conflict"
)

// The codes of a merge that didn't go through.
const (
	CodeConflict       fault.Code = "merge_conflict"
	CodeWouldOverwrite fault.Code = "would_overwrite"
)

// Merged describes a merge. Its JSON is a contract.
type Merged struct {
	Result   MergeResult `json:"result"`
	Checkout string      `json:"checkout"`
	// Branch is the one that got the commits, and Commit is where it stands now.
	Branch  string     `json:"branch"`
	Commit  string     `json:"commit"`
	Commits []LogEntry `json:"commits"`
	Diff
	Conflicts []string `json:"conflicts"`
	Risks     []Risk   `json:"risks"`
	Warnings  []string `json:"warnings"`
}

// merger is one merge into the user's checkout.
type merger struct {
	MergeRequest
	result Merged
	user   git
	name   string // the sandbox's
	// head is the user's commit, tip the sandbox's, and fork the last that they share.
	head, tip, fork string
}

// Merge brings tip into the user's checkout, and runs nothing that it brings.
// With conflicts it returns the result, and an error too.
func (c Checkout) Merge(ctx context.Context, request MergeRequest, base, tip, madeFor string) (Merged, error) {
	m := &merger{MergeRequest: request, name: c.Name, tip: tip, result: Merged{Conflicts: []string{}, Warnings: []string{}}}
	err := m.prepare(ctx, c.Mirror)
	if err == nil {
		err = m.warnOfSurprises(ctx, base)
	}
	switch {
	case err != nil:
	case request.BranchOnly:
		err = m.makeBranch(ctx, madeFor, c.HostBranch())
	case len(m.result.Commits) == 0:
		m.result.Result, m.result.Commit = UpToDate, m.head
	default:
		err = m.merge(ctx)
	}
	return m.result, err
}

// prepare fetches the commits, and works out what they bring. It changes no ref and no file.
func (m *merger) prepare(ctx context.Context, mirror *Mirror) error {
	source, err := inspectPath(ctx, m.Dir)
	if fault.CodeOf(err) == fault.NotFound || err == nil && !source.Local {
		return fault.New(fault.NotFound, "%s is not in a git checkout", m.Dir).Hint("run `foundry merge %s` in your checkout of %s", m.name, mirror.Source.Name)
	} else if err != nil {
		return err
	}
	m.user, m.result.Checkout = source.user(), source.Location
	m.user.terminal = true
	if m.head, err = m.user.commit(ctx, "HEAD"); err != nil {
		return err
	}
	if m.result.Branch, err = m.user.output(ctx, "branch", "--show-current"); err != nil {
		return err
	}
	err = m.user.withConfig("protocol.version=2", "protocol.file.allow=always").
		run(ctx, "fetch", "--quiet", "--no-tags", "--no-prune", "--no-recurse-submodules", "--no-write-fetch-head", "--", mirror.WorkDir(), m.tip)
	if err != nil {
		return err
	}
	if m.head != "" {
		if m.fork, err = m.user.output(ctx, "merge-base", m.head, m.tip); err != nil && !exitedWith(err, 1) {
			return err
		}
	}
	if m.fork == "" {
		return fault.New(fault.Refused, "%s shares no history with %s", source.Location, m.name).Hint("run `foundry merge %s` in your checkout of %s", m.name, mirror.Source.Name)
	}
	if m.result.Commits, err = listCommits(ctx, m.user, m.head, m.tip); err != nil {
		return err
	}
	if err := m.leaveOutPrivate(ctx); err != nil {
		return err
	}
	if m.result.Diff, err = diffTrees(ctx, m.user, m.fork, m.tip, NoPatch); err != nil {
		return err
	}
	risks, err := m.result.risks(ctx, m.user)
	m.result.Risks = sortRisks(risks)
	return err
}

// warnOfSurprises names what comes along that `diff` doesn't show, and what it shows that doesn't come.
func (m *merger) warnOfSurprises(ctx context.Context, base string) error {
	// A base that the checkout lacks even now is not in the history of the tip.
	out, err := m.user.output(ctx, "rev-list", "--count", "--ignore-missing", m.tip, "^"+m.head, "^"+base, "--")
	if err != nil {
		return err
	}
	own, err := strconv.Atoi(out)
	if err != nil {
		return err
	}
	if older := len(m.result.Commits) - own; older > 0 {
		m.result.Warnings = append(m.result.Warnings, fmt.Sprintf("%d of these commits are older than %s: it started from %.10s, which your branch lacks", older, m.name, base))
	}
	for _, file := range m.result.Files {
		if file.now.mode == modeGitlink {
			m.result.Warnings = append(m.result.Warnings, fmt.Sprintf("only the pointer of the submodule %s arrives: commits made in it stay in the sandbox", file.Path))
		}
	}
	return nil
}

func (m *merger) makeBranch(ctx context.Context, candidates ...string) error {
	if m.Branch != "" {
		if err := CheckBranch(m.Branch); err != nil {
			return err
		}
		candidates = []string{m.Branch}
	}
	for _, branch := range candidates {
		at, err := m.user.commit(ctx, heads+branch)
		if err == nil && at == "" {
			at, err = m.tip, m.user.run(ctx, "branch", "--no-track", "--", branch, m.tip)
		}
		if err != nil {
			return err
		}
		if at == m.tip {
			m.result.Result, m.result.Branch, m.result.Commit = Branched, branch, at
			return nil
		}
	}
	return fault.New(fault.Exists, "your checkout already has a branch %s", candidates[len(candidates)-1]).Hint("name another: `foundry merge %s --branch BRANCH`", m.name)
}

func (m *merger) merge(ctx context.Context) (err error) {
	for _, check := range []func(context.Context) error{m.checkIdle, m.disarm, m.checkOverwrites} {
		if err := check(ctx); err != nil {
			return err
		}
	}
	// Git that is stopped halfway leaves some of the files changed.
	ctx = context.WithoutCancel(ctx)
	args := []string{"merge", "--quiet", "--no-edit", "--no-autostash", "--no-overwrite-ignore", "--no-squash", "--commit", "--message", m.message()}
	if m.Squash {
		args = append(args[:5], "--squash", "--ff")
	}
	// Following a renamed folder would put files where checkOverwrites hasn't looked.
	if err := m.user.withConfig("merge.directoryRenames=false").run(ctx, append(args, m.tip)...); err != nil {
		return m.explain(ctx, err)
	}
	if m.Squash {
		err = m.commitSquash(ctx)
	}
	if err == nil {
		m.result.Commit, err = m.user.commit(ctx, "HEAD")
	}
	switch {
	case err != nil:
	case m.result.Commit == m.head:
		m.result.Result = UpToDate
	case m.Squash:
		m.result.Result = Squashed
	case m.result.Commit == m.tip:
		m.result.Result = FastForward
	default:
		m.result.Result = MergeCommit
	}
	return err
}

func (m *merger) commitSquash(ctx context.Context) error {
	if empty, err := m.user.holds(ctx, "diff-index", "--quiet", "--cached", "--ignore-submodules=none", "HEAD", "--"); empty || err != nil {
		return err
	}
	if err := m.user.pipe(ctx, strings.NewReader(m.message()), nil, "commit", "--quiet", "--file=-"); err != nil {
		return fault.New(fault.Git, "the changes are staged, but not committed: %w", err).Hint("mend that, and run `git commit`")
	}
	return nil
}

func (m *merger) message() string {
	switch commits := m.result.Commits; {
	case m.Message != "":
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

// explain tells conflicts, which git has left in the files, from its other failures.
func (m *merger) explain(ctx context.Context, failure error) error {
	out, err := m.user.output(ctx, "ls-files", "--unmerged", "-z")
	if err != nil || out == "" {
		return failure
	}
	for _, line := range fields(out) {
		_, name, _ := strings.Cut(line, "\t")
		m.result.Conflicts = append(m.result.Conflicts, name)
	}
	m.result.Result, m.result.Commit, m.result.Conflicts = Conflicted, m.head, slices.Compact(m.result.Conflicts)
	abort := "git merge --abort"
	if m.Squash {
		abort = "git reset --merge"
		// git's own draft ignores the message.
		if err := m.draftSquashMessage(ctx); err != nil {
			m.result.Warnings = append(m.result.Warnings, fmt.Sprintf("`git commit` won't offer the message: %v", err))
		}
	}
	return fault.New(CodeConflict, "the merge has conflicts in %s", nameSome(m.result.Conflicts)).Hint("resolve them and `git commit`, or give up with `%s`", abort)
}

func (m *merger) draftSquashMessage(ctx context.Context) error {
	file, err := m.user.output(ctx, "rev-parse", "--path-format=absolute", "--git-path", "SQUASH_MSG")
	if err != nil {
		return err
	}
	return os.WriteFile(file, []byte(m.message()+"\n"), 0o644)
}

// checkIdle refuses while the user is in the middle of something, or has staged what a commit would sweep up.
func (m *merger) checkIdle(ctx context.Context) error {
	gitDir, err := m.user.output(ctx, "rev-parse", "--absolute-git-dir")
	if err != nil {
		return err
	}
	err = safefs.In(gitDir, func(root *safefs.Root) error {
		if operation := underWay(root); operation != "" {
			return fault.New(fault.Refused, "a %s is under way in %s", operation, m.result.Checkout).Hint("finish or abort it first")
		}
		return nil
	})
	if err != nil {
		return err
	}
	filter := "--diff-filter=ACDMRTU"
	if !m.Squash && m.fork == m.head {
		filter = "--diff-filter=U"
	}
	staged, err := m.user.output(ctx, "diff-index", "--cached", "--name-only", "-z", filter, "HEAD", "--")
	if err == nil && staged != "" {
		return fault.New(CodeWouldOverwrite, "you have staged changes in %s", nameSome(fields(staged))).Hint("commit or stash them first")
	}
	return err
}

func nameSome(paths []string) string {
	const most = 10
	if len(paths) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(paths[:most], ", "), len(paths)-most)
	}
	return strings.Join(paths, ", ")
}
