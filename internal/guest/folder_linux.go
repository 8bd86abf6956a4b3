package guest

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

func (s *server) serveFolders() {
	lookCall.answer(s, func(in lookRequest) (looked, error) {
		out, err := look(in)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			err = ErrNotFound
		}
		return out, err
	})
	mkdirCall.answer(s, noResult(func(path []byte) error { return os.MkdirAll(string(path), 0o777) }))
	removeCall.answer(s, noResult(func(paths [][]byte) (err error) {
		for _, path := range paths {
			err = errors.Join(err, os.RemoveAll(string(path)))
		}
		return err
	}))
	surveyCall.answer(s, survey)
}

func describe(info fs.FileInfo) fileInfo {
	return fileInfo{Base: []byte(info.Name()), Bits: info.Mode(), Length: info.Size(), Age: time.Since(info.ModTime())}
}

func look(in lookRequest) (out looked, _ error) {
	if !in.Read && !in.List {
		info, err := os.Lstat(string(in.Path))
		if err != nil {
			return out, err
		}
		return looked{File: describe(info)}, nil
	}
	file, err := os.OpenFile(string(in.Path), readFlags, 0)
	if err != nil {
		return out, err
	}
	defer closeFiles(file)
	info, err := file.Stat()
	if err != nil {
		return out, err
	}
	if out.File = describe(info); in.List {
		return out, list(file, &out)
	} else if !info.Mode().IsRegular() {
		return out, ErrNotRegular
	}
	out.Content, err = io.ReadAll(io.NewSectionReader(file, in.Offset, lookChunk))
	return out, err
}

func list(folder *os.File, out *looked) error {
	entries, err := folder.ReadDir(mostLookedEntries + 1)
	if len(entries) > mostLookedEntries {
		return ErrTooLarge
	} else if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for _, entry := range entries {
		out.Entries = append(out.Entries, fileInfo{Base: []byte(entry.Name()), Bits: entry.Type()})
	}
	return nil
}

func survey(dirs []string) (sum FileSurvey, err error) {
	const patience = callTimeout / 4
	began := time.Now()
	sum.Quiet = math.MaxInt64
	for _, dir := range dirs {
		err = errors.Join(err, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, unreadable error) error {
			if sum.Partial = sum.Partial || time.Since(began) > patience; sum.Partial {
				return fs.SkipAll
			}
			var stat syscall.Stat_t
			if unreadable == nil && path != dir && syscall.Lstat(path, &stat) == nil {
				sum.Bytes += stat.Blocks * 512
				if age := time.Since(time.Unix(stat.Mtim.Unix())); age >= 0 {
					sum.Quiet = min(sum.Quiet, age)
				}
			}
			return nil
		}))
	}
	return sum, err
}
