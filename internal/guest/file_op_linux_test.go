package guest

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"foundry/internal/fileops"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
)

func TestFileOpsCarryOddNamesAndMoreThanAMessageHolds(t *testing.T) {
	f := newFixture(t)
	const name = "not \xff UTF-8, \"quoted\" \\ \n"
	content := bytes.Repeat([]byte("x"), maxMessage*4/5)
	_, err := fileops.WriteFiles.Do(t.Context(), f, fileops.WriteRequest{
		Dir: f.dir, Contents: snapshot.ByPath[[]byte]{name: content},
	})
	check(t, err)
	sizes, err := fileops.Sizes.Do(t.Context(), f, fileops.Selection{Dir: f.dir, Names: snapshot.PathsOf(name, "none")})
	check(t, err)
	if len(sizes) != 1 || sizes[name] != int64(len(content)) || f.read(name) != string(content) {
		t.Errorf("the sizes are %v", sizes)
	}
}

func TestAFailedTransferNamesItsCause(t *testing.T) {
	f := newFixture(t)
	unpack := func(input fileops.Input) error {
		request := fileops.UnpackRequest{To: map[string]string{snapshot.SectionFiles: f.dir}}
		_, err := fileops.Unpack.Do(t.Context(), f, request, nil, input)
		return err
	}
	check(t, unpack(func(to io.Writer) error {
		return safefs.WriteArchive(to, func(a *safefs.Archive) error { return a.Note(snapshot.SectionFiles, "made") })
	}))
	equal(t, "the files", f.tree("."), "made=(600)")

	unread := errors.New("the host can't read it")
	if err := unpack(func(io.Writer) error { return unread }); !errors.Is(err, unread) {
		t.Errorf("with an input that fails: %v", err)
	}
	err := unpack(func(to io.Writer) error {
		_, err := io.Copy(to, rand.NewChaCha8([32]byte{}))
		return err
	})
	if err == nil || !strings.Contains(err.Error(), "gzip: invalid header") {
		t.Errorf("with endless noise: %v", err)
	}
	f.write("large", strings.Repeat("x", 2<<20), 0o644)
	request := fileops.SendRequest{Dir: f.dir, Name: "large"}
	_, err = fileops.SendFile.Do(t.Context(), f, request, fileops.Capped(io.Discard, 1<<20))
	if err == nil || !strings.Contains(err.Error(), "limit of 1 MiB") {
		t.Errorf("with too much output: %v", err)
	}
}
