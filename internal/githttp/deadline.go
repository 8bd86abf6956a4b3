package githttp

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"time"
)

const (
	// requestTimeout bounds one request, with its wait in the queue and its transfers to the remote.
	requestTimeout = 2 * time.Hour
	// longestSilence is how long a sandbox may leave a request unsent, or an answer unread.
	// Meanwhile it keeps a git busy on the host, and perhaps a lock that `foundry push` needs.
	longestSilence = 5 * time.Minute
)

// deadlines bounds each read and write of one request.
type deadlines struct {
	*http.ResponseController
	silence time.Duration
	end     time.Time
}

// within runs call under a deadline. That is lifted again, or it would end a request that merely waits for the remote.
func (d deadlines) within(set func(time.Time) error, call func() error) error {
	if err := set(time.Now().Add(min(d.silence, time.Until(d.end)))); err != nil {
		return err
	}
	if err := call(); err != nil {
		return err
	}
	return set(time.Time{})
}

// timedBody is a request's body that ends at the deadlines.
type timedBody struct {
	io.ReadCloser
	deadlines deadlines
}

func (b timedBody) Read(data []byte) (n int, err error) {
	var end error
	err = b.deadlines.within(b.deadlines.SetReadDeadline, func() (err error) {
		if n, err = b.ReadCloser.Read(data); errors.Is(err, io.EOF) {
			end, err = err, nil
		}
		return err
	})
	return n, cmp.Or(err, end)
}
