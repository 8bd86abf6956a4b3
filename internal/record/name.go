package record

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	pseudo "math/rand/v2"
	"regexp"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/worktree"
)

const longestName = 63

// CheckName refuses what can't name a folder, a branch and a container alike.
func CheckName(name string) error {
	if !ValidName(name) {
		return fault.New(fault.Usage, "%q is not a valid sandbox name", name).
			Hint("use up to %d letters, digits, dots, dashes and underscores, beginning with a letter or digit",
				longestName)
	}
	return nil
}

// ValidName reports whether CheckName accepts name.
func ValidName(name string) bool {
	return len(name) <= longestName && regexp.MustCompile(`^[A-Za-z0-9][\w.-]*$`).MatchString(name) &&
		git.CheckBranch("x/"+name) == nil
}

// NewID returns a random id for a sandbox.
func NewID() string {
	var id [6]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// FreshBranch returns a branch that the source doesn't have.
func FreshBranch(listing worktree.RemoteRefs, name string) string {
	moods := strings.Fields("amber bold brisk calm clever eager fair gentle glad keen kind lively lucky " +
		"merry mild neat nimble proud quick quiet rapid sharp shy sleek snug steady sunny swift tidy vivid warm wise")
	animals := strings.Fields("badger bison crane deer dove eagle falcon ferret finch fox gecko hare heron " +
		"ibis koala lark lemur lynx marten mole moose newt otter owl panda quail raven robin seal swan wren yak")
	branch := ""
	if name != "" {
		branch = "foundry/" + name
	}
	for branch == "" || listing.Branch(branch) != "" || listing.Clash(branch) != "" {
		taken := branch != ""
		branch = moods[pseudo.IntN(len(moods))] + "-" + animals[pseudo.IntN(len(animals))]
		if taken {
			branch += "-" + NewID()[:4]
		}
	}
	return branch
}

// DefaultName is <repo>-<branch>, with a number from the second one on.
func DefaultName(repo, branch string, nth int) string {
	name := worktree.Slug(repo) + "-" + worktree.Slug(branch)
	if nth == 1 {
		return name
	}
	suffix := fmt.Sprintf("-%d", nth)
	return name[:min(len(name), longestName-len(suffix))] + suffix
}
