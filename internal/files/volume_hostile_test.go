package files

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"foundry/internal/fileops"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
)

// forge makes a guest send these members, with no content. One that has a size ends the archive.
func forge(t *testing.T, members []tar.Header) func([]byte, *fileops.Saved) []byte {
	return func(_ []byte, saved *fileops.Saved) []byte {
		var forged bytes.Buffer
		digester := fileops.NewDigester()
		zip := gzip.NewWriter(io.MultiWriter(&forged, digester))
		archive := tar.NewWriter(zip)
		for _, member := range members {
			noError(t, archive.WriteHeader(&member))
		}
		noError(t, zip.Close())
		saved.Digest = digester.Digest()
		return forged.Bytes()
	}
}

func TestAGuestsArchiveStaysInsideItsFoldersAndItsRoom(t *testing.T) {
	s, outside := newShared(t), t.TempDir()
	ctx, c := t.Context(), s.Checkout
	v, local := volumeOf(t, s)
	victim := filepath.Join(outside, "victim")
	noError(t, os.WriteFile(victim, []byte("mine"), 0o600))
	before := describeFiles(t, outside)
	link := func(name, to string) tar.Header {
		return tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: to}
	}
	file := func(name string) tar.Header { return tar.Header{Name: name, Typeflag: tar.TypeReg, Mode: 0o4777} }
	gitDir := snapshot.SectionGitDir
	for name, members := range map[string][]tar.Header{
		"dots":                   {file("files/../../../../../../../../../.." + victim)},
		"through a link":         {link("files/x", outside), file("files/x/victim")},
		"onto a link":            {link("home/x", victim), file("home/x")},
		"a folder onto a link":   {link("files/x", outside), {Name: "files/x", Typeflag: tar.TypeDir, Mode: 0o777}},
		"the commit through one": {link("files/a", outside), link("files/.git", victim), link(gitDir+"/HEAD", victim)},
		"a hard link":            {{Name: "files/x", Typeflag: tar.TypeLink, Linkname: victim, Mode: 0o777}},
	} {
		noError(t, errors.Join(s.Remove(ctx, RemoveOptions{}), v.Create(ctx, c.Mirror.Refs.Head)))
		local.tamper = forge(t, members)
		t.Logf("%s: %v", name, move(t, v, s, c)) // It may be refused, or unpacked harmlessly.
		after := describeFiles(t, outside)
		content, _ := os.ReadFile(filepath.Join(c.Dir(), "x"))
		if len(after) != len(before) || after["victim"] != before["victim"] || string(content) == "mine" {
			t.Fatalf("%s: the folder outside has %q, and the workspace %q", name, after, content)
		}
	}

	noError(t, errors.Join(s.Remove(ctx, RemoveOptions{}), v.Create(ctx, c.Mirror.Refs.Head)))
	local.tamper = forge(t, []tar.Header{{Name: "files/large", Typeflag: tar.TypeReg, Size: mostSaved}})
	var archive bytes.Buffer
	saved, err := v.Save(ctx, &archive, SaveOptions{Base: c.Mirror.Refs.Head})
	noError(t, errors.Join(err, v.Remove(ctx, RemoveOptions{})))
	_, listing := ReadSavedContents(ctx, c, nil, t.TempDir(), bytes.NewReader(archive.Bytes()), saved)
	loading := s.Load(ctx, &archive, saved, LoadOptions{Base: saved.Base, Branch: "work"})
	if !errors.Is(listing, safefs.ErrNoRoom) || !errors.Is(loading, safefs.ErrNoRoom) {
		t.Errorf("listing a huge file gave %v, and loading it %v", listing, loading)
	}
}
