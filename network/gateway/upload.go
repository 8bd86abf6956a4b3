package gateway

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
)

// uploadGrace is how long an answered request may go on sending its body.
const uploadGrace = 2 * time.Second

// upload is an HTTP/2 request body that is read to its end before it is closed.
// Otherwise the stream is reset, and curl then fails although it has the whole answer.
type upload struct {
	body    io.ReadCloser
	control *http.ResponseController
	close   func() error

	mu     sync.Mutex
	closed bool
}

// newUpload returns a body that the handler must close before it returns.
func newUpload(w http.ResponseWriter, body io.ReadCloser) *upload {
	u := &upload{body: body, control: http.NewResponseController(w)}
	u.close = sync.OnceValue(u.finish)
	return u
}

func (u *upload) Read(p []byte) (int, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.closed {
		return 0, http.ErrBodyReadAfterClose
	}
	return u.body.Read(p)
}

func (u *upload) Close() error { return u.close() }

func (u *upload) finish() error {
	// The deadline also ends a Read that holds the lock.
	err := u.control.SetReadDeadline(time.Now().Add(uploadGrace))
	u.mu.Lock()
	defer u.mu.Unlock()
	u.closed = true
	if err == nil {
		// A client that is too slow, or gone, gets the reset after all.
		_, _ = io.Copy(io.Discard, u.body)
	}
	return errors.Join(err, u.body.Close())
}
