package worktree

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
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"foundry/state"
)

// A project is a user's checkout and its mirror, with no engine.
type project struct {
	t      *testing.T
	dir    string
	mirror *Mirror
	base   string
}

// newProject commits whatever script writes.
func newProject(t *testing.T, script string) project {
	top := userFolder(t)
	p := project{t: t, dir: filepath.Join(top, "app")}
	p.base = shellIn(t, top, "git init -q app; cd app; { "+script+"\n} >&2; "+
		"git add .; git commit -qm first; git rev-parse HEAD")
	source, err := ParseSource(t.Context(), p.dir)
	noError(t, err)
	p.mirror = MirrorOf(state.Home(filepath.Join(top, "home")), source)
	noError(t, p.mirror.Update(t.Context(), Transfer{}))
	return p
}

func (p project) sh(script string) string {
	p.t.Helper()
	return shellIn(p.t, p.dir, script)
}

// mirrorHas reports whether work.git holds an object.
func (p project) mirrorHas(id string) bool {
	has, err := p.mirror.work().holds(p.t.Context(), "cat-file", "-e", id)
	noError(p.t, err)
	return has
}

// A localBox is a sandbox whose scripts run on this machine.
type localBox struct {
	Checkout
	project
}

func (p project) box(name string) localBox {
	b := localBox{Checkout{Mirror: p.mirror, ID: "id" + name, Name: name}, p}
	noError(p.t, b.Add(p.t.Context(), p.base, nil))
	shellIn(p.t, "/", fmt.Sprintf(`mkdir -p %[1]q; export GIT_DIR=%[1]q GIT_WORK_TREE=%[2]q; git init -q
		echo %[3]q >$GIT_DIR/objects/info/alternates; git reset -q --hard %[4]s
		unset GIT_DIR GIT_WORK_TREE; git -C %[2]q reset -q`, b.PrivateDir(), b.Dir(), p.mirror.ObjectsDir(), p.base))
	return b
}

func (b localBox) inside(script string) string {
	b.t.Helper()
	return shellIn(b.t, b.Dir(), fmt.Sprintf("export GIT_DIR=%q GIT_WORK_TREE=%q\n%s", b.PrivateDir(), b.Dir(), script))
}

func (b localBox) guest(ctx context.Context, stdin io.Reader, stdout io.Writer, script string, args ...string) error {
	script = strings.NewReplacer(GuestWorkspace, b.Dir(), GuestGitDir, b.PrivateDir()).Replace(script)
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-c", script, "sh"}, args...)...)
	cmd.Stdin, cmd.Stdout = stdin, stdout
	return cmd.Run()
}

// commit commits what script changes, and syncs.
func (b localBox) commit(script string) string {
	b.t.Helper()
	id := b.inside("{ " + script + "\n} >&2; git add -A; git commit -q --allow-empty -m work; git rev-parse HEAD")
	standing, err := b.Sync(b.t.Context(), b.guest)
	if noError(b.t, err); standing.Host != id {
		b.t.Fatalf("after a commit, the sync stands at %+v", standing)
	}
	return id
}

// claim points HEAD at a commit, and syncs with a guest that sends pack whatever it is asked for.
func (b localBox) claim(commit, pack string) error {
	noError(b.t, os.WriteFile(filepath.Join(b.PrivateDir(), "HEAD"), []byte(commit+"\n"), 0o644))
	ctx := b.t.Context()
	_, err := b.Sync(ctx, func(_ context.Context, _ io.Reader, stdout io.Writer, _ string, _ ...string) error {
		_, err := io.WriteString(stdout, pack)
		return err
	})
	return err
}

// pack packs just the objects named.
func (b localBox) pack(ids ...string) string {
	file := filepath.Join(b.t.TempDir(), "pack")
	b.inside(fmt.Sprintf("for id in %s; do echo $id; done | git pack-objects -q --stdout >%q",
		strings.Join(ids, " "), file))
	pack, err := os.ReadFile(file)
	noError(b.t, err)
	return string(pack)
}

func TestASandboxGetsOnlyWhatItSent(t *testing.T) {
	p := newProject(t, "echo 1 >a")
	other, box := p.box("other"), p.box("box")
	theirs := other.commit("echo secret >b")
	tree, blob, _ := strings.Cut(other.inside("git rev-parse HEAD^{tree} HEAD:b"), "\n")
	commit := func(tree, parent string) string {
		return box.inside(fmt.Sprintf(`printf 'tree %s\nparent %s\nauthor %%s\ncommitter %%s\n\nx\n' \
			'a <a@b> 1 +0000' 'a <a@b> 1 +0000' |
			git hash-object -w -t commit --stdin`, tree, parent))
	}
	baseTree := p.sh("git rev-parse HEAD^{tree}")
	borrowing := box.inside(`printf '100644 blob ` + blob + `\tcopy\n' | git mktree --missing`)
	for what, sent := range map[string][]string{
		"commit": {theirs},
		"parent": {commit(baseTree, theirs)},
		"tree":   {commit(tree, p.base)},
		"file":   {commit(borrowing, p.base), borrowing},
	} {
		pack := box.pack()
		if sent[0] != theirs {
			pack = box.pack(sent...)
		}
		if err := box.claim(sent[0], pack); err == nil || !strings.Contains(err.Error(), "did not send") {
			t.Errorf("a claim to another's %s gave %v", what, err)
		}
		if tip, err := box.hostTip(); tip != p.base || err != nil || sent[0] != theirs && p.mirrorHas(sent[0]) {
			t.Errorf("after a claim to another's %s, the host is at %s (%v), or has kept the pack", what, tip, err)
		}
	}
	// The same content is no theft, if the sandbox has it itself.
	box.inside("echo ref: refs/heads/main >$GIT_DIR/HEAD")
	box.commit("echo secret >b")
}

func TestASyncRefusesWhatExpandsWithoutEnd(t *testing.T) {
	p := newProject(t, "echo 1 >a")
	box := p.box("box")
	box.inside(`entry="100644 blob $(git rev-parse HEAD:a)"
		for level in 1 2 3 4 5 6; do
			tree=$(for i in 0 1 2 3 4 5 6 7 8 9; do printf '%s\t%0100d\n' "$entry" $i; done | git mktree)
			entry="040000 tree $tree"
		done
		git update-ref HEAD $(git commit-tree -p HEAD -m million $tree)`)
	_, err := box.Sync(t.Context(), box.guest)
	wantFailure(t, err, "limit of 128 MiB")

	wantFailure(t, box.claim(strings.Repeat("1", 40), deltaPack(t, mostGitMemory+1<<20)), "limit of 2 GiB of memory")
	wantFailure(t, box.claim(strings.Repeat("1", 40), deltaPack(t, 1<<20)), "its HEAD is not a commit")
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

func TestAPurgeLeavesOnlyWhatOthersUse(t *testing.T) {
	p := newProject(t, "echo 1 >a")
	ctx, other, box := t.Context(), p.box("other"), p.box("box")
	kept := other.commit("echo same >same")
	branched := box.commit("echo branched >b")
	shellIn(t, box.Dir(), "git branch mine")
	staged := box.commit("echo staged >staged")
	shellIn(t, other.Dir(), "git checkout -q "+staged+" -- staged")
	for i := range mostReceivedPacks {
		box.commit(fmt.Sprintf("echo same >same; echo secret >secret; echo %d >b", i))
	}
	if packs, err := p.mirror.receivedPacks(); err != nil || len(packs) > mostReceivedPacks {
		t.Errorf("there are %d packs: %v", len(packs), err)
	}
	gone := strings.Fields(box.inside("git rev-parse HEAD HEAD~ HEAD:secret HEAD:b " + staged))
	used := strings.Fields(box.inside("git rev-parse HEAD:same HEAD:staged " + branched + " " + branched + ":b"))
	// The user's own housekeeping must not mix the packs with others.
	shellIn(t, other.Dir(), "git gc -q")

	noError(t, box.Remove(ctx, nil))
	noError(t, box.DropRefs(ctx))
	noError(t, box.DropObjects(ctx))
	for _, id := range gone {
		if p.mirrorHas(id) {
			t.Errorf("%s has outlived the purge", id)
		}
	}
	for _, id := range append(used, kept) {
		if !p.mirrorHas(id) {
			t.Errorf("%s is lost", id)
		}
	}
	shellIn(t, other.Dir(), "git fsck --no-dangling; git commit -qm staged")

	shellIn(t, other.Dir(), "git branch -qD mine")
	noError(t, other.Remove(ctx, nil))
	noError(t, other.DropRefs(ctx))
	noError(t, other.DropObjects(ctx))
	if packs, err := p.mirror.receivedPacks(); err != nil || len(packs) > 0 || p.mirrorHas(branched) {
		t.Errorf("after the last purge there are the packs %q: %v", packs, err)
	}
}

func TestAPurgeSparesWhatASavedIndexNames(t *testing.T) {
	p := newProject(t, "echo 1 >a")
	ctx, saved, box := t.Context(), p.box("saved"), p.box("box")
	commit := box.commit("echo staged >staged")
	blob := shellIn(t, saved.Dir(), "git checkout -q "+commit+" -- staged; touch new; "+
		"git add -N new; git rev-parse :staged")
	noError(t, saved.holdSaved(ctx, p.base, p.base))
	shellIn(t, p.mirror.WorkDir(), "git repack -qadl --keep-unreachable --no-write-bitmap-index")
	noError(t, errors.Join(saved.Remove(ctx, nil), box.Remove(ctx, nil), box.DropRefs(ctx), box.DropObjects(ctx)))
	if !p.mirrorHas(blob) || p.mirrorHas(commit) {
		t.Errorf("the staged file is there: %t; the purged commit: %t", p.mirrorHas(blob), p.mirrorHas(commit))
	}
}
