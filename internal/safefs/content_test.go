package safefs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"
)

// sparseFile makes a file that is one hole, but for the word "data" at each offset.
func sparseFile(t *testing.T, path string, size int64, offsets ...int64) *os.File {
	t.Helper()
	f, err := os.Create(path)
	check(t, err)
	t.Cleanup(func() { check(t, f.Close()) })
	for _, offset := range offsets {
		_, err := f.WriteAt([]byte("data"), offset)
		check(t, err)
	}
	check(t, f.Truncate(size))
	return f
}

func TestAnySparseFileIsCopiedAndArchivedWithItsHoles(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	from, copied, unpacked := t.TempDir(), t.TempDir(), t.TempDir()
	const files = 20
	for n := range files {
		size := 2<<20 + random.Int64N(1<<20)
		offsets := []int64{random.Int64N(size), 0, size - 4, random.Int64N(size)}[:n%5]
		f := sparseFile(t, fmt.Sprint(from, "/", n), size, offsets...)
		check(t, In(copied, func(root *Root) error {
			return root.write(fmt.Sprint(n), 0o644, func(to *os.File) error { return CopyContent(t.Context(), to, f) })
		}))
	}
	archive := new(bytes.Buffer)
	check(t, WriteArchive(archive, func(a *Archive) error {
		a.Limit = 2 << 20 // holes don't count
		return errors.Join(a.AddTree(t.Context(), "unwanted", from, nil), a.AddTree(t.Context(), "s", from, nil))
	}))
	var unpacker Unpacker
	_, err := unpacker.Section("s", unpacked)
	seen := 0
	check(t, errors.Join(err, unpacker.Unpack(t.Context(), archive, func(_, _ string) { seen++ }), unpacker.Close()))
	if entries, err := os.ReadDir(unpacked); err != nil || len(entries) != files || seen != 2*files {
		t.Errorf("%d members were seen and %d files unpacked: %v", seen, len(entries), err)
	}
	for n := range files {
		want, err := os.ReadFile(fmt.Sprint(from, "/", n))
		check(t, err)
		for _, path := range []string{fmt.Sprint(copied, "/", n), fmt.Sprint(unpacked, "/", n)} {
			got, err := os.ReadFile(path)
			var stat syscall.Stat_t
			check(t, errors.Join(err, syscall.Stat(path, &stat)))
			if same := bytes.Equal(got, want); !same || stat.Blocks*512 > 1<<20 {
				t.Errorf("%s has the same content: %t, and takes up %d bytes", path, same, stat.Blocks*512)
			}
		}
	}
}

func TestSameContentReadsNoHole(t *testing.T) {
	const size = 200 << 30
	dir := t.TempDir()
	one := sparseFile(t, dir+"/one", size, 0, size/2)
	for name, c := range map[string]struct {
		offsets []int64
		want    bool
	}{
		"alike":      {[]int64{0, size / 2}, true},
		"other data": {[]int64{0, size/2 + 1}, false},
		"more data":  {[]int64{0, size / 2, size - 4}, false},
		"no data":    {nil, false},
	} {
		same, err := sameContent(t.Context(), one, sparseFile(t, dir+"/"+name, size, c.offsets...), size)
		if at, unknown := one.Seek(0, io.SeekCurrent); same != c.want || at != 0 || err != nil || unknown != nil {
			t.Errorf("%s: got %t at offset %d: %v", name, same, at, errors.Join(err, unknown))
		}
	}
}

func TestTheReadOfOneFileEndsWithItsContext(t *testing.T) {
	dir, archive := t.TempDir(), new(bytes.Buffer)
	check(t, os.WriteFile(dir+"/file", make([]byte, 1<<20), 0o644))
	ctx, cancel := context.WithCancel(t.Context())
	err := WriteArchive(io.Discard, func(a *Archive) error {
		return a.AddTree(ctx, "s", dir, func(Entry) bool { cancel(); return false })
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("archiving: got %v", err)
	}

	check(t, WriteArchive(archive, func(a *Archive) error { return a.AddTree(t.Context(), "s", dir, nil) }))
	var unpacker Unpacker
	_, err = unpacker.Section("s", dir)
	check(t, err)
	ctx, cancel = context.WithCancel(t.Context())
	err = errors.Join(unpacker.Unpack(ctx, archive, func(_, _ string) { cancel() }), unpacker.Close())
	if info, unknown := os.Stat(dir + "/file"); !errors.Is(err, context.Canceled) || unknown != nil || info.Size() > 0 {
		t.Errorf("unpacking went on: %v", errors.Join(err, unknown))
	}
}
