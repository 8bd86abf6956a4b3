package run

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"unicode/utf8"

	"foundry/internal/fault"
	"foundry/internal/safefs"
)

const segmentName = "output.%d"

// outputLog is the end of a job's output. It lies in numbered segments of one size, of which the last two stay. So a
// byte never moves, and a reader needs no lock.
type outputLog struct {
	dir  safefs.Dir
	keep int64
}

func (l outputLog) segmentSize() int64 { return max(l.keep, 64<<10) }

// size counts all that was ever written.
func (l outputLog) size() (int64, error) {
	for {
		entries, err := l.dir.ReadDir(".")
		last := int64(-1)
		for _, entry := range entries {
			var number int64
			if _, other := fmt.Sscanf(entry.Name(), segmentName, &number); other == nil {
				last = max(last, number)
			}
		}
		if err != nil || last < 0 {
			return 0, err
		}
		// It is gone only if the writer has moved on by two.
		if info, err := l.dir.Lstat(fmt.Sprintf(segmentName, last)); err == nil {
			return last*l.segmentSize() + info.Size(), nil
		} else if !errors.Is(err, fs.ErrNotExist) {
			return 0, err
		}
	}
}

// outputPart is data from the offset start, of an output of total bytes.
type outputPart struct {
	data         []byte
	start, total int64
}

// read splits no character, unless the offset does or the output has ended within one.
func (l outputLog) read(offset, limit int64, ended bool) (part outputPart, err error) {
	for before := int64(-1); ; before = part.total {
		if part.total, err = l.size(); err != nil {
			return part, err
		} else if offset > part.total {
			return part, fault.New(fault.Usage, "the offset %d lies past the %d bytes of output", offset, part.total)
		}
		if part.start = offset; offset < 0 {
			part.start += part.total
		}
		part.start = max(part.start, part.total-l.keep, 0)
		end := part.total
		if limit > 0 {
			end = min(end, part.start+max(limit, utf8.UTFMax))
		}
		part.data, err = l.between(part.start, end)
		if errors.Is(err, fs.ErrNotExist) && part.total != before {
			continue // the writer has overtaken it
		}
		if !ended || end < part.total {
			part.data = wholeCharacters(part.data)
		}
		if part.start != offset {
			rest := fromCharacter(part.data)
			part.start, part.data = part.start+int64(len(part.data)-len(rest)), rest
		}
		return part, err
	}
}

func (l outputLog) between(start, end int64) ([]byte, error) {
	data, size := make([]byte, end-start), l.segmentSize()
	for at := start; at < end; {
		file, err := l.dir.Open(fmt.Sprintf(segmentName, at/size))
		if err != nil {
			return nil, err
		}
		length := min(end-at, size-at%size)
		_, err = io.ReadFull(io.NewSectionReader(file, at%size, length), data[at-start:][:length])
		if err := errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
		at += length
	}
	return data, nil
}

// outputWriter fills an outputLog, from the size written on. It is for one goroutine at a time.
type outputWriter struct {
	outputLog
	written int64
	segment *os.File
}

func (w *outputWriter) Write(data []byte) (done int, err error) {
	for size := w.segmentSize(); done < len(data) && err == nil; {
		if w.written%size == 0 || w.segment == nil {
			if err = w.begin(w.written / size); err != nil {
				break
			}
		}
		var n int
		n, err = w.segment.Write(data[done:][:min(int64(len(data)-done), size-w.written%size)])
		done, w.written = done+n, w.written+int64(n)
	}
	if err != nil {
		return done, fmt.Errorf("store the job's output: %w", err)
	}
	return done, nil
}

func (w *outputWriter) begin(number int64) (err error) {
	if err := errors.Join(w.Close(), w.dir.RemoveAll(fmt.Sprintf(segmentName, number-2))); err != nil {
		return err
	}
	name := filepath.Join(string(w.dir), fmt.Sprintf(segmentName, number))
	//nolint:forbidigo // No sandbox reaches this folder.
	w.segment, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	return err
}

func (w *outputWriter) Close() (err error) {
	if w.segment != nil {
		err, w.segment = w.segment.Close(), nil
	}
	return err
}
