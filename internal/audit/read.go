package audit

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"foundry/internal/fault"
)

const followPoll = 100 * time.Millisecond

// Read calls each with the events in dir, oldest first. A line that a crash or
// a full disk tore is skipped. Texts in events may come from the sandbox.
func Read(dir string, each func(Event) error) error {
	tail := tail{path: filepath.Join(dir, FileName), each: each}
	return errors.Join(tail.advance(), tail.close())
}

// Follow is Read that goes on with new events, across rotations, until ctx
// ends or dir is gone. Neither is an error.
func Follow(ctx context.Context, dir string, each func(Event) error) (err error) {
	tail := tail{path: filepath.Join(dir, FileName), each: each}
	defer func() { err = errors.Join(err, tail.close()) }()
	for {
		if err := tail.advance(); err != nil {
			return err
		}
		if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(followPoll):
		}
	}
}

type tail struct {
	path    string
	each    func(Event) error
	file    *os.File
	partial []byte
}

// advance reads all that is new.
func (t *tail) advance() error {
	if t.file == nil {
		if err := t.moveTo(t.path + ".1"); err != nil {
			return err
		}
	}
	return t.moveTo(t.path)
}

// moveTo finishes the open file, then reads path if that is another one.
func (t *tail) moveTo(path string) error {
	next, err := os.Open(filepath.Clean(path))
	if errors.Is(err, fs.ErrNotExist) {
		return t.drain()
	}
	if err != nil {
		return err
	}
	if err := t.drain(); err != nil || t.isOpen(next) {
		return errors.Join(err, next.Close())
	}
	err = t.close()
	t.file, t.partial = next, nil
	return errors.Join(err, t.drain())
}

func (t *tail) isOpen(other *os.File) bool {
	mine, myErr := t.file.Stat()
	theirs, theirErr := other.Stat()
	return myErr == nil && theirErr == nil && os.SameFile(mine, theirs)
}

func (t *tail) drain() error {
	if t.file == nil {
		return nil
	}
	reader := bufio.NewReader(t.file)
	for {
		more, err := reader.ReadBytes('\n')
		t.partial = append(t.partial, more...)
		if err != nil {
			return fault.OnlyIf(!errors.Is(err, io.EOF), err)
		}
		var event Event
		whole := json.Unmarshal(t.partial, &event) == nil
		t.partial = t.partial[:0]
		if whole {
			if err := t.each(event); err != nil {
				return err
			}
		}
	}
}

func (t *tail) close() error {
	if t.file == nil {
		return nil
	}
	return t.file.Close()
}
