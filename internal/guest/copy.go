package guest

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"foundry/network/relay"
)

// In these two calls a tar stream goes as frames, from the guest or to it. Its sender ends it with a reply.
const (
	packCall   call[[]byte, none]      = "pack"
	unpackCall call[Destination, none] = "unpack"
)

const (
	copyTimeout = time.Hour
	copySilence = 2 * time.Minute
)

// CopyOut hands use what Pack makes of a path in the container. The stream ends well only if all of it was read there.
func (c *Client) CopyOut(ctx context.Context, path string, use func(io.Reader) error) error {
	return packCall.transfer(ctx, c, []byte(path), func(conn io.ReadWriteCloser) error {
		return use(&frameReader{conn: conn})
	})
}

// CopyIn has the guest Unpack what pack writes.
func (c *Client) CopyIn(ctx context.Context, to Destination, pack func(io.Writer) error) error {
	return unpackCall.transfer(ctx, c, to, func(conn io.ReadWriteCloser) error {
		// A guest that fails answers at once, and reads no more.
		answer := make(chan error, 1)
		go func() {
			f, err := readFrame(conn)
			if err == nil {
				_, err = readReply[none](f)
			}
			answer <- err
		}()
		unread, unsent := sendFrames(conn, pack)
		if answered := <-answer; unread == nil || unsent != nil {
			return cmp.Or(answered, unsent)
		}
		return unread
	})
}

// transfer makes a call that may take long, for as long as data flows.
func (name call[In, Out]) transfer(ctx context.Context, c *Client, in In, use func(io.ReadWriteCloser) error) error {
	conn, err := c.open(ctx)
	if err != nil {
		return err
	}
	defer relay.Hangup(conn)
	ctx, cancel := context.WithTimeoutCause(ctx, copyTimeout, fmt.Errorf("the copy takes more than %s", copyTimeout))
	defer cancel()
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	silence := time.AfterFunc(copySilence, func() {
		giveUp(fmt.Errorf("the sandbox %w within %s", ErrNoAnswer, copySilence))
	})
	defer silence.Stop()
	return interruptible(ctx, conn, func() error {
		if err := writeMessage(conn, requestFrame, request[In]{string(name), in}); err != nil {
			return err
		}
		return use(watchedConn{conn, silence})
	})
}

type watchedConn struct {
	io.ReadWriteCloser
	silence *time.Timer
}

func (w watchedConn) Read(data []byte) (int, error) {
	defer w.silence.Reset(copySilence)
	return w.ReadWriteCloser.Read(data)
}

func (w watchedConn) Write(data []byte) (int, error) {
	defer w.silence.Reset(copySilence)
	return w.ReadWriteCloser.Write(data)
}

// sendFrames sends what pack writes, and then a reply with pack's failure, if any.
func sendFrames(conn io.Writer, pack func(io.Writer) error) (failure, unsent error) {
	buffer := bufio.NewWriterSize(dataWriter{conn}, maxData)
	failure = pack(buffer)
	if unsent = buffer.Flush(); unsent == nil {
		unsent = writeMessage(conn, replyFrame, newReply(none{}, failure))
	}
	return failure, unsent
}

type dataWriter struct{ conn io.Writer }

func (w dataWriter) Write(data []byte) (int, error) {
	_, err := w.conn.Write(newFrame(stdoutFrame, 0, data))
	return len(data), err
}

// frameReader is the other end of sendFrames. It gives io.EOF only after a reply without a failure.
type frameReader struct {
	conn io.Reader
	data []byte
	end  error
}

func (r *frameReader) Read(to []byte) (int, error) {
	for len(r.data) == 0 && r.end == nil {
		f, err := readFrame(r.conn)
		switch {
		case errors.Is(err, io.EOF):
			r.end = io.ErrUnexpectedEOF
		case err != nil:
			r.end = err
		case f.kind() != replyFrame:
			r.data = f.data()
		default:
			if _, r.end = readReply[none](f); r.end == nil {
				r.end = io.EOF
			}
		}
	}
	if len(r.data) == 0 {
		return 0, r.end
	}
	n := copy(to, r.data)
	r.data = r.data[n:]
	return n, nil
}

func servePack(conn io.ReadWriteCloser, path []byte) error {
	_, unsent := sendFrames(conn, func(to io.Writer) error { return Pack(to, string(path)) })
	return unsent
}

func serveUnpack(conn io.ReadWriteCloser, to Destination) error {
	err := Unpack(&frameReader{conn: conn}, to, Rules{})
	return writeMessage(conn, replyFrame, newReply(none{}, err))
}
