//go:build acceptance

package acceptance

import "testing"

func BenchmarkVolumes(b *testing.B) {
	w := makeWorld(b)
	small, large := w.generatedRepo("small", 400, 100, 10), w.generatedRepo("large", 11000, 100, 10)
	volume, shared := w.with("FOUNDRY_FILES", "volume"), w.with("FOUNDRY_FILES", "shared").timedNew(large+".git")
	shared.name = "`files: shared`"
	versus("`new`, 11,000 files, `files: volume`", "ms", 9, volume.timedNew(large+".git"), shared)

	afterCommit := func(name, repo string) contender {
		box := volume.create(repo + ".git")
		return contender{name, func() float64 {
			w.sh(box.Name, "echo more >>dir0/file0.txt; git commit -qam more")
			return milliseconds(func() { w.foundry("diff", box.Name) })
		}}
	}
	versus("`diff` after a small commit, 11,000 files, `files: volume`", "ms", 15,
		afterCommit("foundry", large), afterCommit("the same with 400 files", small))
}
