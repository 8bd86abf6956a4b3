package guest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"time"
)

const (
	lookCall   call[lookRequest, looked]  = "look"
	mkdirCall  call[[]byte, none]         = "mkdir"
	removeCall call[[][]byte, none]       = "remove"
	surveyCall call[[]string, FileSurvey] = "survey"
)

const (
	// lookChunk is how much of a file one call brings, and mostLookedEntries how much of a folder.
	lookChunk         = 256 << 10
	mostLookedEntries = 50_000
)

type lookRequest struct {
	Path []byte `json:"path"`
	// Read asks for a regular file's content from Offset on, and List for a folder's entries.
	Read   bool  `json:"read,omitempty"`
	Offset int64 `json:"offset,omitempty"`
	List   bool  `json:"list,omitempty"`
}

type looked struct {
	File    fileInfo   `json:"file"`
	Content []byte     `json:"content,omitempty"`
	Entries []fileInfo `json:"entries,omitempty"`
}

// fileInfo is an fs.FileInfo on the wire. It has an age and no time, since the container's clock may not be the host's.
type fileInfo struct {
	Base   []byte        `json:"name"`
	Bits   fs.FileMode   `json:"mode"`
	Length int64         `json:"size,omitempty"`
	Age    time.Duration `json:"age,omitempty"`
	seen   time.Time
}

func (i fileInfo) Name() string       { return string(i.Base) }
func (i fileInfo) Size() int64        { return max(i.Length, 0) }
func (i fileInfo) Mode() fs.FileMode  { return i.Bits }
func (i fileInfo) ModTime() time.Time { return i.seen.Add(-i.Age) }
func (i fileInfo) IsDir() bool        { return i.Bits.IsDir() }
func (i fileInfo) Sys() any           { return nil }

// Folder is a folder in a container, as a safefs.Folder. Links are followed there, so none leads to the host.
// It serves one goroutine.
type Folder struct {
	ctx    context.Context
	client *Client
	path   string
	lost   error
}

// Folder returns the folder at a path, whose calls end with ctx.
func (c *Client) Folder(ctx context.Context, path string) *Folder {
	return &Folder{ctx: ctx, client: c, path: path}
}

// Err is the first failure to reach the guest, which Exists has no way to report. No call is made after it.
func (f *Folder) Err() error { return f.lost }

// ask makes one call about name, and gives its failure the form that a file of the host's would.
func (f *Folder) ask(name string, call func(full string) error) error {
	if f.lost != nil {
		return f.lost
	}
	full := path.Join(f.path, name)
	err := call(full)
	if _, answered := errors.AsType[*replyError](err); !answered {
		f.lost = err
	} else if errors.Is(err, ErrNotFound) {
		return &fs.PathError{Op: "open", Path: full, Err: fs.ErrNotExist}
	}
	return err
}

func (f *Folder) look(name string, in lookRequest) (out looked, err error) {
	err = f.ask(name, func(full string) (err error) {
		in.Path = []byte(full)
		out, err = lookCall.do(f.ctx, f.client, in)
		return err
	})
	out.File.seen = time.Now()
	return out, err
}

// Exists reports whether something may be at name: only "no such file" counts as no.
func (f *Folder) Exists(name string) bool {
	_, err := f.Lstat(name)
	return !errors.Is(err, fs.ErrNotExist)
}

// Lstat describes what is at name.
func (f *Folder) Lstat(name string) (fs.FileInfo, error) {
	found, err := f.look(name, lookRequest{})
	return found.File, err
}

// ReadDir gives the names and kinds of a folder's entries.
func (f *Folder) ReadDir(name string) (entries []fs.DirEntry, err error) {
	found, err := f.look(name, lookRequest{List: true})
	for _, entry := range found.Entries {
		if base := entry.Name(); filepath.IsLocal(base) && path.Base(base) == base && base != "." {
			entries = append(entries, fs.FileInfoToDirEntry(entry))
		}
	}
	return entries, err
}

// View calls use with a regular file. A small one takes a single call.
func (f *Folder) View(name string, use func(io.ReaderAt, fs.FileInfo) error) error {
	found, err := f.look(name, lookRequest{Read: true})
	if err != nil {
		return err
	}
	return use(&fileView{folder: f, name: name, chunk: found.Content}, found.File)
}

// ReadFile reads a regular file of at most limit bytes.
func (f *Folder) ReadFile(name string, limit int64) (content []byte, err error) {
	err = f.View(name, func(file io.ReaderAt, _ fs.FileInfo) (err error) {
		if content, err = io.ReadAll(io.NewSectionReader(file, 0, limit+1)); int64(len(content)) > limit {
			return fmt.Errorf("%s is larger than %d bytes", name, limit)
		}
		return err
	})
	return content, err
}

// WriteFile is Client.WriteFile, and so has no use for a mode.
func (f *Folder) WriteFile(name string, content []byte, _ fs.FileMode) error {
	return f.ask(name, func(full string) error { return f.client.Files(f.path).WriteFile(f.ctx, full, content) })
}

// MkdirAll makes a folder and its parents.
func (f *Folder) MkdirAll(name string) error {
	return f.ask(name, func(full string) error { return errorOf(mkdirCall.do(f.ctx, f.client, []byte(full))) })
}

// RemoveAll removes files, and folders with their content. What is absent is no error.
func (f *Folder) RemoveAll(names ...string) error {
	var paths [][]byte
	for _, name := range names {
		paths = append(paths, []byte(path.Join(f.path, name)))
	}
	return f.ask(".", func(string) error { return errorOf(removeCall.do(f.ctx, f.client, paths)) })
}

// fileView keeps the last chunk that it has fetched. A short one is the file's last.
type fileView struct {
	folder *Folder
	name   string
	offset int64
	chunk  []byte
}

func (v *fileView) ReadAt(to []byte, offset int64) (n int, _ error) {
	for n < len(to) {
		switch at := offset + int64(n) - v.offset; {
		case at >= 0 && at < int64(len(v.chunk)):
			n += copy(to[n:], v.chunk[at:])
		case at >= 0 && len(v.chunk) < lookChunk:
			return n, io.EOF
		default:
			found, err := v.folder.look(v.name, lookRequest{Read: true, Offset: offset + int64(n)})
			if err != nil {
				return n, err
			}
			v.offset, v.chunk = offset+int64(n), found.Content
		}
	}
	return n, nil
}

// FileSurvey sums up what lies below some folders.
type FileSurvey struct {
	// Bytes is the room that it takes on the disk.
	Bytes int64 `json:"bytes"`
	// Quiet is the time since the last change. One that is dated in the future doesn't count.
	Quiet time.Duration `json:"quiet"`
	// Partial says that there were too many files to look at in time.
	Partial bool `json:"partial"`
}

// Survey walks folders for a few seconds at most, and passes over what it can't read.
func (c *Client) Survey(ctx context.Context, dirs ...string) (FileSurvey, error) {
	return surveyCall.do(ctx, c, dirs)
}
