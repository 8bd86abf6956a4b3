package worktree_test

import (
	"bytes"
	"compress/zlib"
	"context"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"foundry/internal/files"
	"foundry/internal/git"
	"foundry/worktree/worktreetest"
)

// claim points HEAD at a commit, and syncs with a guest that sends pack whatever it is asked for.
func claim(b worktreetest.LocalBox, commit, pack string) error {
	worktreetest.NoError(b.T, os.WriteFile(filepath.Join(b.SandboxGitDir(), "HEAD"), []byte(commit+"\n"), 0o644))
	ctx := b.T.Context()
	_, err := b.Sync(ctx, func(_ context.Context, _ io.Reader, stdout io.Writer, _ string, _ ...string) error {
		_, err := io.WriteString(stdout, pack)
		return err
	})
	return err
}

// packOf packs just the objects named.
func packOf(b worktreetest.LocalBox, ids ...string) string {
	file := filepath.Join(b.T.TempDir(), "pack")
	b.Inside(fmt.Sprintf("for id in %s; do echo $id; done | git pack-objects -q --stdout >%q",
		strings.Join(ids, " "), file))
	pack, err := os.ReadFile(file)
	worktreetest.NoError(b.T, err)
	return string(pack)
}

func TestASandboxGetsOnlyWhatItSent(t *testing.T) {
	p := worktreetest.NewProject(t, "echo 1 >a")
	other, box := p.NewBox("other"), p.NewBox("box")
	theirs := other.CommitWork("echo secret >b")
	tree, blob, _ := strings.Cut(other.Inside("git rev-parse HEAD^{tree} HEAD:b"), "\n")
	commit := func(tree, parent string) string {
		return box.Inside(fmt.Sprintf(`printf 'tree %s\nparent %s\nauthor %%s\ncommitter %%s\n\nx\n' \
			'a <a@b> 1 +0000' 'a <a@b> 1 +0000' |
			git hash-object -w -t commit --stdin`, tree, parent))
	}
	baseTree := p.Sh("git rev-parse HEAD^{tree}")
	borrowing := box.Inside(`printf '100644 blob ` + blob + `\tcopy\n' | git mktree --missing`)
	for what, sent := range map[string][]string{
		"commit": {theirs},
		"parent": {commit(baseTree, theirs)},
		"tree":   {commit(tree, p.Base)},
		"file":   {commit(borrowing, p.Base), borrowing},
	} {
		pack := packOf(box)
		if sent[0] != theirs {
			pack = packOf(box, sent...)
		}
		if err := claim(box, sent[0], pack); err == nil || !strings.Contains(err.Error(), "did not send") {
			t.Errorf("a claim to another's %s gave %v", what, err)
		}
		if tip, err := box.HostBranchTip(); tip != p.Base || err != nil || sent[0] != theirs && p.MirrorHas(sent[0]) {
			t.Errorf("after a claim to another's %s, the host is at %s (%v), or has kept the pack", what, tip, err)
		}
	}
	// The same content is no theft, if the sandbox has it itself.
	box.Inside("echo ref: refs/heads/main >$GIT_DIR/HEAD")
	box.CommitWork("echo secret >b")
}

func TestASyncRefusesWhatExpandsWithoutEnd(t *testing.T) {
	p := worktreetest.NewProject(t, "echo 1 >a")
	box := p.NewBox("box")
	box.Inside(`entry="100644 blob $(git rev-parse HEAD:a)"
		for level in 1 2 3 4 5 6; do
			tree=$(for i in 0 1 2 3 4 5 6 7 8 9; do printf '%s\t%0100d\n' "$entry" $i; done | git mktree)
			entry="040000 tree $tree"
		done
		git update-ref HEAD $(git commit-tree -p HEAD -m million $tree)`)
	_, err := box.Sync(t.Context(), box.Guest)
	worktreetest.WantFailure(t, err, "limit of 128 MiB")

	worktreetest.WantFailure(t, claim(box, strings.Repeat("1", 40), deltaPack(t, git.MostGitMemory+1<<20)), "limit of 2 GiB of memory")
	worktreetest.WantFailure(t, claim(box, strings.Repeat("1", 40), deltaPack(t, 1<<20)), "its HEAD is not a commit")
}

// deltaPack is a small pack with a file of that size, made of copies of a block of zeros.
func deltaPack(t *testing.T, size uint64) string {
	const block, blob, refDelta, copyBlock = 1 << 16, 3, 7, 0x80
	pack := bytes.NewBufferString("PACK\x00\x00\x00\x02\x00\x00\x00\x02")
	add := func(kind byte, base, content []byte) {
		pack.WriteByte(0x80 | kind<<4 | byte(len(content)&0xf))
		pack.Write(append(binary.AppendUvarint(nil, uint64(len(content)>>4)), base...))
		packed := zlib.NewWriter(pack)
		_, err := packed.Write(content)
		worktreetest.NoError(t, err)
		worktreetest.NoError(t, packed.Close())
	}
	zeros := make([]byte, block)
	base := sha1.Sum(append(fmt.Appendf(nil, "blob %d\x00", block), zeros...))
	add(blob, nil, zeros)
	sizes := binary.AppendUvarint(binary.AppendUvarint(nil, block), size)
	add(refDelta, base[:], append(sizes, bytes.Repeat([]byte{copyBlock}, int(size/block))...))
	sum := sha1.Sum(pack.Bytes())
	return pack.String() + string(sum[:])
}

func TestAPurgeSparesWhatASavedIndexNames(t *testing.T) {
	p := worktreetest.NewProject(t, "echo 1 >a")
	ctx, saved, box := t.Context(), p.NewBox("saved"), p.NewBox("box")
	commit := box.CommitWork("echo staged >staged")
	blob := worktreetest.ShellIn(t, saved.Dir(), "git checkout -q "+commit+" -- staged; touch new; "+
		"git add -N new; git rev-parse :staged")
	worktreetest.NoError(t, saved.HoldSaved(ctx, p.Base, p.Base))
	worktreetest.ShellIn(t, p.Cloned.WorkDir(), "git repack -qadl --keep-unreachable --no-write-bitmap-index")
	worktreetest.NoError(t, errors.Join(files.Remove(ctx, saved.Checkout, nil), files.Remove(ctx, box.Checkout, nil), box.DropRefs(ctx), box.DropObjects(ctx)))
	if !p.MirrorHas(blob) || p.MirrorHas(commit) {
		t.Errorf("the staged file is there: %t; the purged commit: %t", p.MirrorHas(blob), p.MirrorHas(commit))
	}
}
