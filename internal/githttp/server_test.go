package githttp

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"foundry/worktree"
)

// reposOnly is a sandbox for requests that end before they need a remote.
type reposOnly struct{ Sandbox }

func (reposOnly) AllowedRepos() worktree.AllowedRepos {
	return worktree.AllowedRepos{Origin: worktree.Source{Origin: "https://forge.test/app"}}
}

func serve(t *testing.T, silence time.Duration) *httptest.Server {
	git := New("box", reposOnly{})
	git.silence = silence
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Host = "forge.test"
		git.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server
}

func dial(t *testing.T, server *httptest.Server, request string) net.Conn {
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := conn.Close(); err != nil {
			t.Error(err)
		}
	})
	_, err = io.WriteString(conn, request)
	if err := errors.Join(err, conn.SetDeadline(time.Now().Add(time.Minute))); err != nil {
		t.Fatal(err)
	}
	return conn
}

func TestTheLimitsOfABatch(t *testing.T) {
	server := serve(t, longestSilence)
	for _, c := range []struct{ slashes, objects, want int }{
		{1, mostBatchObjects, http.StatusOK},
		{1, mostBatchObjects + 1, http.StatusRequestEntityTooLarge},
		{1, largestBatch / len("{},"), http.StatusBadRequest},
		{3000, 1, http.StatusNotFound},
	} {
		batch := `{"operation": "download", "objects": [{}` + strings.Repeat(",{}", c.objects-1) + `]}`
		url := server.URL + "/app" + strings.Repeat("/", c.slashes) + "info/lfs/objects/batch"
		answer, err := server.Client().Post(url, lfsJSON, strings.NewReader(batch))
		if err != nil {
			t.Fatal(err)
		}
		if err := answer.Body.Close(); err != nil || answer.StatusCode != c.want {
			t.Errorf("%+v: got %s, %v", c, answer.Status, err)
		}
	}
}

func TestARequestThatStallsIsEnded(t *testing.T) {
	server := serve(t, 50*time.Millisecond)
	for _, service := range []string{uploadPack, receivePack, "info/lfs/objects/batch"} {
		const request = "POST /app/%s HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n00"
		conn := dial(t, server, fmt.Sprintf(request, service))
		if answer, err := io.ReadAll(conn); err != nil || !strings.Contains(string(answer), "timeout") {
			t.Errorf("%s: got %q, %v", service, answer, err)
		}
	}
}

func TestAnAnswerThatIsNotReadIsEnded(t *testing.T) {
	ended := make(chan error, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		limits := deadlines{http.NewResponseController(w), 50 * time.Millisecond, time.Now().Add(requestTimeout)}
		var err error
		for answer, chunk := (&reply{w: w, deadlines: limits}), make([]byte, 1<<20); err == nil; {
			_, err = answer.Write(chunk)
		}
		ended <- err
	}))
	t.Cleanup(server.Close)
	dial(t, server, "GET / HTTP/1.1\r\nHost: x\r\n\r\n")
	select {
	case err := <-ended:
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("got %v, want a deadline", err)
		}
	case <-time.After(time.Minute):
		t.Error("the answer is still being written")
	}
}
