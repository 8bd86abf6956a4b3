package files

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"foundry/internal/fileops"
	"foundry/internal/hostpath"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/worktree"
	"foundry/worktree/worktreetest"
)

// localVolumes are folders below dir, with a helper that runs in this process. It has no git.
type localVolumes struct {
	helperWithoutGit // nil, and only there to fill the interface
	dir              string
	// tamper, if set, changes the output and the result of a save.
	tamper func(archive []byte, saved *fileops.Saved) []byte
}

type helperWithoutGit = Helper

func (l *localVolumes) Reader() fileops.Guest { return l }
func (l *localVolumes) Helper() Helper        { return l }
func (l *localVolumes) Close() error          { return nil }

func (l *localVolumes) MakeVolumes(context.Context) (err error) {
	for _, dir := range []string{hostpath.Workspace, worktree.GuestGitDir, worktree.GuestObjects, hostpath.GuestHome} {
		err = errors.Join(err, os.MkdirAll(l.dir+dir, 0o755))
	}
	return err
}

func (l *localVolumes) FileOp(
	ctx context.Context, name string, inputs []fileops.Input, output, result io.Writer,
) error {
	streams := make([]bytes.Buffer, len(inputs))
	for i, input := range inputs {
		if err := input(&streams[i]); err != nil {
			return err
		}
	}
	streams[0] = *bytes.NewBufferString(strings.ReplaceAll(streams[0].String(), `"/`, `"`+l.dir+"/"))
	next := func() io.Reader {
		defer func() { streams = streams[1:] }()
		return &streams[0]
	}
	var written bytes.Buffer
	answer, err := fileops.Serve(ctx, name, next, &written)
	if err != nil {
		return err
	}
	if name == "save" && l.tamper != nil {
		var saved fileops.Saved
		if err := json.Unmarshal(answer, &saved); err != nil {
			return err
		}
		written = *bytes.NewBuffer(l.tamper(written.Bytes(), &saved))
		if answer, err = json.Marshal(saved); err != nil {
			return err
		}
	}
	_, unsent := written.WriteTo(output)
	_, err = result.Write(answer)
	return errors.Join(unsent, err)
}

func volumeOf(t *testing.T, s Shared) (Volume, *localVolumes) {
	local := &localVolumes{dir: t.TempDir()}
	s.Checkout.Volumes = local.Reader
	return Volume{Checkout: s.Checkout, Records: s.Records, Engine: local}, local
}

// move saves all of one kind of files, removes them, and loads the archive as another.
func move(t *testing.T, from, to Files, c worktree.Checkout) error {
	var archive bytes.Buffer
	ctx, base := t.Context(), c.Mirror.Refs.Head
	skip := func(entry safefs.Entry) bool { return entry.Path == "guest" }
	manifest, err := from.Save(ctx, &archive, SaveOptions{Base: base, Home: true, SkipRecord: skip})
	if err != nil {
		return err
	}
	noError(t, errors.Join(from.Remove(ctx, RemoveOptions{}), os.RemoveAll(c.Mirror.Home.Sandbox(c.Name))))
	return to.Load(ctx, &archive, manifest, LoadOptions{Base: base, Branch: "work"})
}

func TestOneArchiveServesFoldersAndVolumes(t *testing.T) {
	s := newShared(t)
	ctx, c := t.Context(), s.Checkout
	tree, err := c.Mirror.Tree(ctx, c.Mirror.Refs.Head)
	noError(t, errors.Join(err, s.Create(ctx, tree.Commit)))
	noError(t, populate(ctx, c, worktree.Layout{Tree: tree, Branch: "work"}))
	worktreetest.Shell(t, c.Dir(), `rm a/a b; mkdir b locked; echo odd >"b/$(printf '\377')"; echo ignored >x.o
		echo in >locked/file; chmod 500 locked; echo home >"$1/note"; echo audit >"$2/log"`, s.Home, s.Records)
	describe := func(workspace, home string) []map[string]string {
		files, records := describeFiles(t, workspace), describeFiles(t, s.Records)
		delete(files, ".git")
		return []map[string]string{files, describeFiles(t, home), {"log": records["log"]}}
	}
	want := describe(c.Dir(), s.Home)

	v, local := volumeOf(t, s)
	t.Cleanup(func() { noError(t, errors.Join(safefs.RemoveAll(local.dir), safefs.RemoveAll(c.Dir()))) })
	noError(t, move(t, s, v, c))
	if diff := cmp.Diff(want, describe(local.dir+hostpath.Workspace, local.dir+hostpath.GuestHome)); diff != "" {
		t.Errorf("-saved +in volumes:\n%s", diff)
	}
	head, err := v.Head(ctx)
	if err != nil || head.Branch != "work" || head.Commit != tree.Commit || safefs.Exists(c.Dir()) {
		t.Errorf("in volumes it stands at %+v, or has a folder: %v", head, err)
	}

	local.tamper = func(archive []byte, _ *fileops.Saved) []byte { return archive[:len(archive)-1] }
	if err := move(t, v, s, c); err == nil || !strings.Contains(err.Error(), "damaged on its way") {
		t.Fatalf("an archive that was cut short: %v", err)
	}
	local.tamper = nil
	noError(t, move(t, v, s, c))
	if diff := cmp.Diff(want, describe(c.Dir(), s.Home)); diff != "" {
		t.Errorf("-saved +back in folders:\n%s", diff)
	}
}

func TestWhatAGuestSavesFillsOnlyTheSandboxsOwnFolders(t *testing.T) {
	s := newShared(t)
	ctx, c := t.Context(), s.Checkout
	v, local := volumeOf(t, s)
	load := func(members ...string) error {
		noError(t, errors.Join(s.Remove(ctx, RemoveOptions{}), v.Create(ctx, c.Mirror.Refs.Head)))
		local.tamper = func(_ []byte, saved *fileops.Saved) []byte {
			var forged bytes.Buffer
			digester := fileops.NewDigester()
			noError(t, safefs.WriteArchive(io.MultiWriter(&forged, digester), func(a *safefs.Archive) (err error) {
				for _, member := range append(members, snapshot.SectionGitDir+"/HEAD") {
					section, name, _ := strings.Cut(member, "/")
					err = errors.Join(err, a.Note(section, name))
				}
				return err
			}))
			saved.Digest = digester.Digest()
			return forged.Bytes()
		}
		return move(t, v, s, c)
	}
	noError(t, load("files/planted", SectionRecords+"/planted", snapshot.SectionHostGitDir+"/planted"))
	for dir, want := range map[string]bool{c.Dir(): true, s.Records: false, c.HostGitDir(): false} {
		if safefs.Exists(filepath.Join(dir, "planted")) != want {
			t.Errorf("whether %s has the file should be %v", dir, want)
		}
	}
	// So do two names look to a disk that folds case.
	if err := load("files/twice", "files/twice"); !errors.Is(err, safefs.ErrNameTaken) {
		t.Errorf("one file in another's place: %v", err)
	}
}
