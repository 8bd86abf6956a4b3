//go:build acceptance

package merge

import (
	"os"
	"path/filepath"
	"testing"
)

func TestMergeWithARecentGit(t *testing.T) {
	recent, bin := filepath.Join(os.Getenv("FOUNDRY_TEST_TOOLS"), "bin", "recent-git"), t.TempDir()
	if _, err := os.Stat(recent); err != nil {
		t.Fatalf("%v\nhint: run `scripts/tools recent-git`", err)
	}
	noError(t, os.Symlink(recent, filepath.Join(bin, "git")))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	t.Run("agrees with git", TestMergeAgreesWithGit)
	t.Run("overwrites no edit", TestMergeOverwritesNoEdit)
	t.Run("kinds of checkout", TestMergeInEachKindOfCheckout)
	t.Run("config", TestMergeObeysTheUsersConfig)
	t.Run("submodule", TestMergeFastForwardsASubmodule)
	t.Run("attributes", TestMergeReadsAttributesAsGitDoes)
	t.Run("squashes", TestSquashedWorkComesOnlyOnce)
	t.Run("dry run", TestADryRunForeseesTheMergeAndChangesNothing)
	t.Run("purge", TestAPurgeLeavesOnlyWhatOthersUse)
}
