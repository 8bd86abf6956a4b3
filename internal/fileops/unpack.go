package fileops

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"time"

	"foundry/internal/safefs"
	"foundry/internal/snapshot"
)

// Unpack extracts the archive that is its first input. If the request has a Base, the second is an archive of those
// files, of which it takes the ones that the first neither replaces nor deletes.
var Unpack = Transfer[UnpackRequest, None]{"unpack", unpack}

// UnpackRequest says where an archive goes.
type UnpackRequest struct {
	// To has the folder of each section that is wanted.
	To   map[string]string
	Base snapshot.Paths
	// KeepFolders lets a folder that exists keep its mode.
	KeepFolders bool
	// Remove is taken out of the files first.
	Remove snapshot.Paths
	// GitFile, if set, is what .git is to hold, at the top of the files.
	GitFile string
}

func unpack(ctx context.Context, in UnpackRequest, next func() io.Reader, _ io.Writer) (None, error) {
	files := safefs.Dir(in.To[snapshot.SectionFiles])
	for name := range in.Remove {
		// Any other answer means that a folder on the way has become something else.
		if _, err := files.Lstat(name); err == nil {
			if err := files.RemoveAll(name); err != nil {
				return None{}, err
			}
		}
	}
	unpacker := safefs.Unpacker{KeepFolders: in.KeepFolders}
	if err := errors.Join(extract(ctx, &unpacker, in, next), unpacker.Close()); err != nil || in.GitFile == "" {
		return None{}, err
	}
	if present, err := files.ReadFile(".git", largestRefFile); err == nil && string(present) == in.GitFile {
		return None{}, nil
	}
	// What stands there may be a repository with work in it.
	err := files.Rename(".git", files, fmt.Sprint("git-replaced-", time.Now().Unix()))
	if err := safefs.IgnoreMissing(err); err != nil {
		return None{}, err
	}
	return None{}, files.WriteFile(".git", []byte(in.GitFile), 0o644)
}

func extract(ctx context.Context, unpacker *safefs.Unpacker, in UnpackRequest, next func() io.Reader) error {
	for section, dir := range in.To {
		if _, err := unpacker.Section(section, dir); err != nil {
			return err
		}
	}
	unchanged, err := snapshot.Unpack(ctx, unpacker, next(), maps.Keys(in.Base))
	if err != nil || len(in.Base) == 0 {
		return err
	}
	wanted := snapshot.PathsOf(unchanged...)
	unpacker.Skip = func(_, name string) bool { return !wanted[name] }
	return unpacker.Unpack(ctx, next(), nil)
}
