package fileops

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"
	"time"

	"foundry/internal/safefs"
	"foundry/internal/snapshot"
)

// The operations on single files and folders.
var (
	// ReadFiles has no entry for what is missing.
	ReadFiles  = Op[ReadRequest, snapshot.ByPath[File]]{"read-files", readFiles, lookTimeout, largeResult}
	WriteFiles = Op[WriteRequest, None]{"write-files", writeFiles, lookTimeout, smallResult}
	// ReplaceText rewrites the small files near the top of a folder, such as the settings in a home.
	ReplaceText = Op[ReplaceRequest, None]{"replace-text", replaceText, workTimeout, smallResult}
	// Clear removes a folder, if it exists.
	Clear = Op[string, None]{"clear", clearFolder, workTimeout, smallResult}
	// SyncDisk makes all durable that is on the disks of some folders.
	SyncDisk = Op[[]string, None]{"sync-disk", syncDisk, workTimeout, smallResult}
	// SendFile writes the content of a file to its output, and says whether there is one.
	SendFile = Transfer[SendRequest, bool]{"send-file", sendFile}
)

// Selection is some paths below a folder.
type Selection struct {
	Dir   string
	Names snapshot.Paths
}

// ReadRequest has the most bytes that a file may hold.
type ReadRequest struct {
	Selection
	Limit int64
}

// File is something that exists.
type File struct {
	Content []byte
	// Unread says why there is no Content: it may be too large, or no plain file.
	Unread string
}

func readFiles(_ context.Context, in ReadRequest) (snapshot.ByPath[File], error) {
	found := snapshot.ByPath[File]{}
	for name := range in.Names {
		if content, err := safefs.Dir(in.Dir).ReadFile(name, in.Limit); err == nil {
			found[name] = File{Content: content}
		} else if !errors.Is(err, fs.ErrNotExist) {
			found[name] = File{Unread: err.Error()}
		}
	}
	return found, nil
}

// WriteRequest has the contents of files below Dir, and the times to give files there.
type WriteRequest struct {
	Dir      string
	Contents snapshot.ByPath[[]byte]
	Times    snapshot.ByPath[time.Time]
}

func writeFiles(_ context.Context, in WriteRequest) (None, error) {
	return None{}, safefs.In(in.Dir, func(root *safefs.Root) (err error) {
		for name, content := range in.Contents {
			err = errors.Join(err, root.WriteFile(name, content, 0o644))
		}
		for name, changed := range in.Times {
			err = errors.Join(err, root.SetModTime(name, changed))
		}
		return err
	})
}

// ReplaceRequest has pairs of an old and a new text.
type ReplaceRequest struct {
	Dir   string
	Pairs []string
}

func replaceText(ctx context.Context, in ReplaceRequest) (None, error) {
	const deepest, largest = 3, 4 << 20
	replacer := strings.NewReplacer(in.Pairs...)
	return None{}, safefs.In(in.Dir, func(top *safefs.Root) error {
		return safefs.WalkReadable(ctx, in.Dir, func(entry safefs.Entry) error {
			mode := entry.Info.Mode()
			if mode.IsDir() && (strings.Count(entry.Path, "/") == deepest || mode&0o700 != 0o700) {
				return fs.SkipDir
			}
			if !mode.IsRegular() || mode&0o400 == 0 || entry.Info.Size() > largest {
				return nil
			}
			old, err := top.ReadFile(entry.Path, largest)
			if replaced := replacer.Replace(string(old)); err == nil && replaced != string(old) {
				return top.Write(entry.Path, strings.NewReader(replaced), mode.Perm())
			}
			return err
		})
	})
}

func clearFolder(_ context.Context, dir string) (None, error) { return None{}, safefs.RemoveAll(dir) }

// SendRequest names a file below a folder.
type SendRequest struct{ Dir, Name string }

func sendFile(ctx context.Context, in SendRequest, _ func() io.Reader, output io.Writer) (bool, error) {
	file, err := safefs.Dir(in.Dir).Open(in.Name)
	if err != nil {
		return false, safefs.IgnoreMissing(err)
	}
	_, err = io.Copy(output, safefs.Interruptible(ctx, file))
	return true, errors.Join(err, file.Close())
}
