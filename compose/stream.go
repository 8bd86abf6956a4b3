package compose

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"syscall"

	"github.com/docker/docker/pkg/stdcopy"
)

// Stream returns the process's stdin and stdout as one connection. What it
// prints on stderr goes to stderr.
func (p *Process) Stream(stderr io.Writer) io.ReadWriteCloser {
	return &stream{WriteCloser: p.conn.Conn, frames: p.conn.Reader, stderr: orDiscard(stderr)}
}

// stream takes Docker's frames apart as they are read. All of a sandbox's
// traffic passes here, and stdcopy would cost it a goroutine and a copy.
type stream struct {
	io.WriteCloser
	frames *bufio.Reader
	stderr io.Writer
	left   int // of the current stdout frame
}

func (s *stream) Read(buffer []byte) (int, error) {
	for s.left == 0 {
		var header [8]byte
		if _, err := io.ReadFull(s.frames, header[:]); err != nil {
			return 0, err
		}
		size := binary.BigEndian.Uint32(header[4:])
		if stdcopy.StdType(header[0]) == stdcopy.Stdout {
			s.left = int(size)
		} else if _, err := io.CopyN(s.stderr, s.frames, int64(size)); err != nil {
			return 0, err
		}
	}
	n, err := s.frames.Read(buffer[:min(len(buffer), s.left)])
	s.left -= n
	return n, err
}

func isReset(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "read" && errors.Is(err, syscall.ECONNRESET)
}
