// Package gitindex lists the paths in git's index without running git, so it is safe on an index that a sandbox wrote.
// It writes nothing. It is not an API.
package gitindex

import (
	"bufio"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/safefs"
)

const (
	// LongestName bounds a path in an index.
	LongestName    = 4 << 10
	largestIndex   = 512 << 20
	mostExtensions = 32
)

var errFormat = errors.New("the index is damaged, or of an unknown format")

// EachName hands use every path of an index, and holds none in memory. A folder that a sparse index keeps as
// one entry ends in a slash. A split index may name paths too that it has since dropped. A missing index has none.
//
// go-git reads an index whole, and refuses one that is split, sparse or of SHA-256.
func EachName(dir *safefs.Root, file string, use func(name string) error) error {
	return eachEntry(dir, file, func(name, _ []byte) error { return use(string(name)) })
}

// Entry is what an index has at a path.
type Entry struct {
	Name, ID string
	// Sparse says that a sparse checkout leaves it out.
	Sparse bool
}

// Each is EachName, with what is staged.
func Each(dir *safefs.Root, file string, use func(Entry) error) error {
	const modeSize, flagsSize, skipWorktree = 4, 2, 0x40
	return eachEntry(dir, file, func(name, staged []byte) error {
		// Either kind of id is a multiple of 4 bytes, so only extended flags make the whole one too.
		id, sparse := staged[modeSize:len(staged)-flagsSize], false
		if len(staged)%4 == 0 {
			id, sparse = id[:len(id)-flagsSize], staged[len(id)+modeSize]&skipWorktree != 0
		}
		return use(Entry{string(name), hex.EncodeToString(id), sparse})
	})
}

// Digest changes with what is staged, and not when git only refreshes the index.
func Digest(dir *safefs.Root, file string) (string, error) {
	sum := sha256.New()
	err := eachEntry(dir, file, func(name, staged []byte) error {
		_, err := sum.Write(slices.Concat(staged, name, []byte{0}))
		return err
	})
	return string(sum.Sum(nil)), err
}

func eachEntry(dir *safefs.Root, file string, use func(name, staged []byte) error) error {
	shared, err := readFile(dir, file, use)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil && shared != "" {
		_, err = readFile(dir, path.Join(path.Dir(file), shared), use)
	}
	return err
}

// readFile returns the name of the file that holds the rest of a split index.
func readFile(dir *safefs.Root, file string, use func(name, staged []byte) error) (shared string, err error) {
	f, err := dir.Open(file)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	info, err := f.Stat()
	if err != nil {
		return "", err
	}
	if info.Size() > largestIndex {
		return "", fmt.Errorf("%s is larger than the limit of %d MiB", file, largestIndex>>20)
	}
	// An index doesn't say how long its ids are, but its entries add up with only one length.
	for _, idSize := range []int{sha1.Size, sha256.Size} {
		body := io.NewSectionReader(f, 0, max(0, info.Size()-int64(idSize))) // less the checksum
		r := reader{body: body, in: bufio.NewReaderSize(body, 4*LongestName), idSize: idSize}
		if shared, err = r.read(use); !errors.Is(err, errFormat) {
			break
		}
	}
	return shared, err
}

// reader follows gitformat-index(5).
type reader struct {
	body    *io.SectionReader
	in      *bufio.Reader
	idSize  int
	version uint32
	// name and staged, which has the mode, the id and the flags, are those of the last entry.
	name, staged []byte
}

// take returns the next n bytes, which hold until the next read.
func (r *reader) take(n int) ([]byte, error) {
	data, err := r.in.Peek(n)
	if err == nil {
		_, err = r.in.Discard(n)
	}
	if err != nil {
		return nil, errors.Join(errFormat, err)
	}
	return data, nil
}

func (r *reader) read(use func(name, staged []byte) error) (shared string, err error) {
	header, err := r.take(12)
	if err != nil {
		return "", err
	}
	r.version = binary.BigEndian.Uint32(header[4:])
	if string(header[:4]) != "DIRC" || r.version < 2 || r.version > 4 {
		return "", errFormat
	}
	for range binary.BigEndian.Uint32(header[8:]) {
		if err := r.entry(); err != nil {
			return "", err
		}
		if err := use(r.name, r.staged); err != nil {
			return "", err
		}
	}
	return r.extensions()
}

func (r *reader) entry() error {
	const modeAt, statSize, flagsSize, extended, lengthMask = 24, 40, 2, 0x4000, 0xfff
	size := statSize + r.idSize + flagsSize
	fixed, err := r.take(size)
	if err != nil {
		return err
	}
	flags := binary.BigEndian.Uint16(fixed[size-flagsSize:])
	r.staged = append(append(r.staged[:0], fixed[modeAt:modeAt+4]...), fixed[statSize:]...)
	if flags&extended != 0 {
		size += flagsSize
		more, err := r.take(flagsSize)
		if err != nil {
			return err
		}
		r.staged = append(r.staged, more...)
	}
	kept, err := r.sharedPrefix()
	if err != nil {
		return err
	}
	rest, err := r.in.ReadSlice(0)
	if err != nil {
		return errors.Join(errFormat, err)
	}
	r.name = append(r.name[:kept], rest[:len(rest)-1]...)
	if len(r.name) > LongestName || min(len(r.name), lengthMask) != int(flags&lengthMask) {
		return errFormat
	}
	if r.version < 4 {
		_, err = r.take(7 - (size+len(r.name))%8)
	}
	return err
}

// sharedPrefix says how much of the last name begins this one. Only version 4 shares any.
func (r *reader) sharedPrefix() (int, error) {
	if r.version < 4 {
		return 0, nil
	}
	for dropped := -1; ; {
		digit, err := r.take(1)
		if err != nil {
			return 0, err
		}
		if dropped = (dropped+1)<<7 | int(digit[0]&0x7f); dropped > len(r.name) {
			return 0, errFormat
		}
		if digit[0]&0x80 == 0 {
			return len(r.name) - dropped, nil
		}
	}
}

func (r *reader) extensions() (shared string, err error) {
	at, err := r.body.Seek(0, io.SeekCurrent)
	if err != nil {
		return "", err
	}
	at -= int64(r.in.Buffered())
	for n := 0; at != r.body.Size(); n++ {
		header := make([]byte, 8)
		if _, err := r.body.ReadAt(header, at); err != nil || n == mostExtensions {
			return "", errors.Join(errFormat, err)
		}
		switch kind := string(header[:4]); {
		case kind == "link":
			id := make([]byte, r.idSize)
			if _, err := r.body.ReadAt(id, at+8); err != nil {
				return "", errors.Join(errFormat, err)
			}
			if slices.Max(id) != 0 {
				shared = fmt.Sprintf("sharedindex.%x", id)
			}
		// An extension that a reader may pass over begins with a capital.
		case kind != "sdir" && (kind[0] < 'A' || kind[0] > 'Z'):
			return "", errFormat
		}
		at += 8 + int64(binary.BigEndian.Uint32(header[4:]))
	}
	return shared, nil
}

// Tracked returns those of paths, which are absolute, that are or hold files of the checkout around dir. It finds none
// if it can't read the index.
func Tracked(dir string, paths []string) []string {
	var names []string
	for top := dir; len(paths) > 0 && top != filepath.Dir(top); top = filepath.Dir(top) {
		err := safefs.In(filepath.Join(top, ".git"), func(gitDir *safefs.Root) error {
			return EachName(gitDir, "index", func(name string) error {
				names = append(names, filepath.Join(top, name))
				return nil
			})
		})
		if err == nil {
			break
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil
		}
	}
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		folder := strings.TrimSuffix(path, "/") + "/"
		return !slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name+"/", folder) })
	})
}
