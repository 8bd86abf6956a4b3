package worktree_test

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"foundry/internal/git"
	"foundry/worktree"
	"foundry/worktree/worktreetest"
)

// claim points HEAD at a commit, and syncs with a guest that sends pack whatever it is asked for.
func claim(b worktreetest.Box, commit, pack string) error {
	noError(b.Project.T, os.WriteFile(filepath.Join(b.SandboxGitDir(), "HEAD"), []byte(commit+"\n"), 0o644))
	guest := worktreetest.Lying{Box: b, Answers: map[string]string{"pack-objects": pack}}
	_, err := b.Sync(b.Project.T.Context(), guest)
	return err
}

// packOf packs just the objects named.
func packOf(b worktreetest.Box, ids ...string) string {
	file := filepath.Join(b.Project.T.TempDir(), "pack")
	b.Inside(fmt.Sprintf("for id in %s; do echo $id; done | git pack-objects -q --stdout >%q",
		strings.Join(ids, " "), file))
	pack, err := os.ReadFile(file)
	noError(b.Project.T, err)
	return string(pack)
}

func TestASandboxGetsOnlyWhatItSent(t *testing.T) {
	p := newProject(t, "echo 1 >a")
	other, box := p.NewBox("other"), p.NewBox("box")
	theirs := other.Commit("echo secret >b")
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
		"tree":   {commit(tree, p.Base.Commit)},
		"file":   {commit(borrowing, p.Base.Commit), borrowing},
	} {
		pack := packOf(box)
		if sent[0] != theirs {
			pack = packOf(box, sent...)
		}
		if err := claim(box, sent[0], pack); err == nil || !strings.Contains(err.Error(), "did not send") {
			t.Errorf("a claim to another's %s gave %v", what, err)
		}
		tip, err := box.HostCommit()
		if tip != p.Base.Commit || err != nil || sent[0] != theirs && p.MirrorHas(sent[0]) {
			t.Errorf("after a claim to another's %s, the host is at %s (%v), or has kept the pack", what, tip, err)
		}
	}
	// The same content is no theft, if the sandbox has it itself.
	box.Inside("echo ref: refs/heads/main >$GIT_DIR/HEAD")
	box.Commit("echo secret >b")
}

func TestASyncRefusesWhatExpandsWithoutEnd(t *testing.T) {
	p := newProject(t, "echo 1 >a")
	box := p.NewBox("box")
	box.Inside(`entry="100644 blob $(git rev-parse HEAD:a)"
		for level in 1 2 3 4 5 6; do
			tree=$(for i in 0 1 2 3 4 5 6 7 8 9; do printf '%s\t%0100d\n' "$entry" $i; done | git mktree)
			entry="040000 tree $tree"
		done
		git update-ref HEAD $(git commit-tree -p HEAD -m million $tree)`)
	_, err := box.Sync(t.Context(), box)
	wantFailure(t, err, "limit of 128 MiB")

	unknown := strings.Repeat("1", 40)
	wantFailure(t, claim(box, unknown, deltaPack(t, git.MostMemory+1<<20)), "limit of 2 GiB of memory")
	wantFailure(t, claim(box, unknown, deltaPack(t, 1<<20)), "its HEAD is not a commit")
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
		noError(t, err)
		noError(t, packed.Close())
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
	p := newProject(t, "echo 1 >a")
	ctx, saved, box := t.Context(), p.NewBox("saved"), p.NewBox("box")
	commit := box.Commit("echo staged >staged")
	blob := worktreetest.Shell(t, saved.Dir(), "git checkout -q "+commit+" -- staged; touch new; "+
		"git add -N new; git rev-parse :staged")
	noError(t, saved.HoldSaved(ctx, p.Base.Commit, p.Base.Commit))
	worktreetest.Shell(t, p.Mirror.WorkDir(), "git repack -qadl --keep-unreachable --no-write-bitmap-index")
	saved.Destroy()
	box.Destroy()
	noError(t, errors.Join(box.Refs().Drop(ctx), box.DropObjects(ctx)))
	if !p.MirrorHas(blob) || p.MirrorHas(commit) {
		t.Errorf("the staged file is there: %t; the purged commit: %t", p.MirrorHas(blob), p.MirrorHas(commit))
	}
}

func TestAHostCommitReachesTheSandboxUnlessItsIndexIsInTheWay(t *testing.T) {
	box := newProject(t, "echo 1 | tee a b").NewBox("box")
	box.Inside("echo staged | tee a b; git add a b")
	commit := worktreetest.Shell(t, box.Dir(), "echo host >a; git commit -qm host a; git rev-parse HEAD")
	status, err := box.Sync(t.Context(), box)
	if noError(t, err); status.State != worktree.Waiting || box.Inside("git rev-parse HEAD") == commit {
		t.Fatalf("with another version of the file staged, the sync stands at %+v", status)
	}
	box.Inside("git reset -q a")
	status, err = box.Sync(t.Context(), box)
	noError(t, err)
	got := box.Inside("git rev-parse HEAD; git status --porcelain")
	if status.State != worktree.InSync || got != commit+"\nM  b" {
		t.Errorf("the sync stands at %+v, and the sandbox has %q", status, got)
	}
}
