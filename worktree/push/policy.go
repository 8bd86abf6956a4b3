package push

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/docker/go-units"

	"foundry/internal/git"
	"foundry/worktree"
)

// Policy is what a user has changed in the rules for a sandbox's pushes.
// Protected patterns add to the built-in ones. Unprotected ones lift only those.
type Policy struct {
	ProtectedBranches   []string `json:"protected_branches,omitempty"`
	UnprotectedBranches []string `json:"unprotected_branches,omitempty"`
	ProtectedPaths      []string `json:"protected_paths,omitempty"`
	UnprotectedPaths    []string `json:"unprotected_paths,omitempty"`
	// MaxSize bounds the pack of one push, in bytes. Zero is no limit.
	MaxSize int64 `json:"max_size,omitempty"`
}

var builtInBranches = []string{"main", "master", "production", "release/*"}

var builtInPaths = []string{
	".github/workflows", ".github/actions", ".gitea/workflows", ".forgejo/workflows", ".gitlab-ci.yml", ".gitlab/ci",
	".circleci", ".buildkite", ".travis.yml", "azure-pipelines.yml", "bitbucket-pipelines.yml", "Jenkinsfile",
	"**/CODEOWNERS", "**/.foundry.yaml", "**/.foundry.local.yaml",
}

// Rule is the stable code of a reason to refuse a push.
type Rule string

// The rules.
const (
	RuleProtectedBranch Rule = "protected_branch"
	RuleForeignBranch   Rule = "foreign_branch"
	RuleNotABranch      Rule = "not_a_branch"
	RuleBranchName      Rule = "branch_name"
	RuleDeletion        Rule = "deletion"
	RuleForcePush       Rule = "force_push"
	RuleProtectedPath   Rule = "protected_path"
	RuleTooLarge        Rule = "too_large"
	RuleBadObjects      Rule = "bad_objects"
)

// Violation is one reason why the policy refuses a push.
type Violation struct {
	Ref     string `json:"ref"`
	Rule    Rule   `json:"rule"`
	Message string `json:"message"`
}

// Update asks to move a remote's ref. Old is empty for a new ref, and New for a deletion.
type Update struct{ Ref, Old, New string }

func (u Update) String() string {
	if u.Old == "" {
		return fmt.Sprintf("%s created at %.10s", u.Ref, u.New)
	}
	return fmt.Sprintf("%s from %.10s to %.10s", u.Ref, u.Old, u.New)
}

func (u Update) branch() string { return strings.TrimPrefix(u.Ref, git.Heads) }

func (u Update) violation(rule Rule, format string, args ...any) []Violation {
	return []Violation{{u.Ref, rule, fmt.Sprintf(format, args...)}}
}

// checkRef applies the rules that need no commit. owned says that the branch is the sandbox's.
func (p Policy) checkRef(u Update, remote worktree.RemoteRefs, owned bool) []Violation {
	branch := u.branch()
	lifted := matchesAny(p.UnprotectedBranches, branch)
	switch {
	case strings.HasPrefix(u.Ref, git.Tags):
		return u.violation(RuleNotABranch, "a sandbox may not push tags")
	case branch == u.Ref:
		return u.violation(RuleNotABranch, "a sandbox may push only branches")
	case u.New == "":
		return u.violation(RuleDeletion, "a sandbox may not delete a branch")
	case !lifted && strings.EqualFold(branch, remote.Default):
		return u.violation(RuleProtectedBranch, "%s is the remote's default branch", branch)
	case matchesAny(p.ProtectedBranches, branch), !lifted && matchesAny(builtInBranches, branch):
		return u.violation(RuleProtectedBranch, "%s is a protected branch", branch)
	case remote.IDs[u.Ref] == "" && misleads(branch, remote):
		return u.violation(RuleBranchName, "a branch named %q could be taken for another ref or a commit", branch)
	case remote.IDs[u.Ref] != "" && !owned:
		return u.violation(RuleForeignBranch, "this sandbox neither created %s nor was made for it", branch)
	}
	return nil
}

// misleads reports whether a new branch would change what a name means in somebody's clone.
func misleads(branch string, remote worktree.RemoteRefs) bool {
	first, _, _ := strings.Cut(strings.ToLower(branch), "/")
	reserved := []string{"head", "refs", "heads", "tags", "remotes", "origin"}
	if git.CheckBranch(branch) != nil || git.IsObjectID(first) || slices.Contains(reserved, first) {
		return true
	}
	for ref := range remote.IDs {
		if strings.EqualFold(ref, git.Heads+branch) || strings.EqualFold(ref, git.Tags+branch) {
			return true
		}
	}
	return false
}

func (p Policy) protectsPath(name string) bool {
	// A symlink or a submodule in the place of a protected path's folder decides what that path holds.
	guards := func(patterns []string) bool {
		return matchesAny(patterns, name) || slices.ContainsFunc(patterns, func(pattern string) bool {
			return strings.HasPrefix(foldPattern(pattern), strings.ToLower(name)+"/")
		})
	}
	return guards(p.ProtectedPaths) || guards(builtInPaths) && !matchesAny(p.UnprotectedPaths, name)
}

// matchesAny reports whether a pattern matches name or a folder above it. Case
// doesn't count, as it doesn't on many of the machines that check a branch out.
func matchesAny(patterns []string, name string) bool {
	for name = strings.ToLower(name); name != "." && name != "/"; name = path.Dir(name) {
		matches := func(pattern string) bool { return doublestar.MatchUnvalidated(foldPattern(pattern), name) }
		if slices.ContainsFunc(patterns, matches) {
			return true
		}
	}
	return false
}

func foldPattern(pattern string) string {
	return strings.ToLower(strings.Trim(strings.TrimPrefix(pattern, "./"), "/"))
}

func (p Policy) tooLarge(u Update) []Violation {
	limit := units.BytesSize(float64(p.MaxSize))
	return u.violation(RuleTooLarge, "the push is larger than the limit of %s (git.max_push_size)", limit)
}
