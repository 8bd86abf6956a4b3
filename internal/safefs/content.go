package safefs

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// Interruptible returns a reader of r that fails once ctx has ended.
func Interruptible(ctx context.Context, r io.Reader) io.Reader { return interruptible{ctx, r} }

type interruptible struct {
	ctx context.Context
	r   io.Reader
}

func (i interruptible) Read(p []byte) (int, error) {
	if i.ctx.Err() != nil {
		return 0, context.Cause(i.ctx)
	}
	return i.r.Read(p)
}

// extent is a stretch of a file that holds data, and no hole.
type extent struct{ start, end int64 }

func (e extent) length() int64 { return e.end - e.start }

func (e extent) in(ctx context.Context, f *os.File) io.Reader {
	return Interruptible(ctx, io.NewSectionReader(f, e.start, e.length()))
}

// nextExtent finds the first data between from and size. If there is none, the extent is empty and lies at size.
func nextExtent(f *os.File, from, size int64) (extent, error) {
	if from >= size {
		return extent{size, size}, nil
	}
	end := size
	start, err := f.Seek(from, unix.SEEK_DATA)
	if err == nil {
		end, err = f.Seek(start, unix.SEEK_HOLE)
	}
	switch {
	case errors.Is(err, unix.ENXIO):
		return extent{size, size}, nil
	case errors.Is(err, unix.EINVAL), errors.Is(err, errors.ErrUnsupported), errors.Is(err, unix.ENOTTY):
		return extent{from, size}, nil // the file system knows no holes
	}
	return extent{min(start, size), min(end, size)}, err
}

func eachExtent(f *os.File, size int64, use func(extent) error) error {
	for from := int64(0); ; {
		data, err := nextExtent(f, from, size)
		if err != nil || data.start == size {
			return err
		}
		if err := use(data); err != nil {
			return err
		}
		from = data.end
	}
}

// HasHoles reports whether the first size bytes of f are sparse. It leaves f at its start.
func HasHoles(f *os.File, size int64) (bool, error) {
	const smallestHole = 4 << 10
	if size <= smallestHole {
		return false, nil
	}
	first, err := nextExtent(f, 0, size)
	if err == nil {
		_, err = f.Seek(0, io.SeekStart)
	}
	return first != extent{0, size}, err
}

// CopyContent fills the empty file to from the newly opened file from. Holes stay holes, and are not read.
func CopyContent(ctx context.Context, to, from *os.File) error {
	info, err := from.Stat()
	if err != nil {
		return err
	}
	sparse, err := HasHoles(from, info.Size())
	if err != nil {
		return err
	}
	if sparse {
		if err := to.Truncate(info.Size()); err != nil {
			return err
		}
		return eachExtent(from, info.Size(), func(data extent) error {
			_, err := io.Copy(io.NewOffsetWriter(to, data.start), data.in(ctx, from))
			return err
		})
	}
	// Between two files the kernel copies, a chunk between two checks of ctx.
	const chunk = 8 << 20
	for ctx.Err() == nil {
		if _, err := io.CopyN(to, from, chunk); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// sameContent reports whether the first size bytes of two files are alike, with their holes in the same places.
// It leaves both at their start.
func sameContent(ctx context.Context, a, b *os.File, size int64) (same bool, err error) {
	const chunk = 64 << 10
	defer func() {
		_, errA := a.Seek(0, io.SeekStart)
		_, errB := b.Seek(0, io.SeekStart)
		err = errors.Join(err, errA, errB)
	}()
	left, right := make([]byte, min(size, chunk)), make([]byte, min(size, chunk))
	for from := int64(0); from < size; {
		data, errA := nextExtent(a, from, size)
		other, errB := nextExtent(b, from, size)
		if err := errors.Join(errA, errB); err != nil || data != other {
			return false, err
		}
		for from = data.start; from < data.end; {
			n := min(data.end-from, chunk)
			_, errA := a.ReadAt(left[:n], from)
			_, errB := b.ReadAt(right[:n], from)
			if err := errors.Join(errA, errB, context.Cause(ctx)); err != nil || !bytes.Equal(left[:n], right[:n]) {
				return false, err
			}
			from += n
		}
	}
	return true, nil
}
