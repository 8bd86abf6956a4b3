package kube

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/net/websocket"

	"foundry/internal/backend"
)

// serveExec plays a program over the protocol v5: it reads all input, and then says "done" or drops the stream.
func serveExec(done func(input []byte) bool) http.Handler {
	const stdin, stdout, outcome, closes = 0, 1, 3, 255
	handshake := func(*websocket.Config, *http.Request) error { return nil }
	return websocket.Server{Handshake: handshake, Handler: func(conn *websocket.Conn) {
		var input, frame []byte
		for websocket.Message.Receive(conn, &frame) == nil && frame[0] != closes {
			if frame[0] == stdin {
				input = append(input, frame[1:]...)
			}
		}
		if done(input) {
			// The client sees a failure here as a dropped stream.
			_ = websocket.Message.Send(conn, append([]byte{stdout}, "done\n"...))
			_ = websocket.Message.Send(conn, append([]byte{outcome}, `{"status":"Success"}`...))
		}
	}}
}

func TestAnUploadWhoseStreamIsDroppedIsSentAgain(t *testing.T) {
	t.Parallel()
	var attempts atomic.Int32
	var received atomic.Value
	s := newAPIServer(t, serveExec(func(input []byte) bool {
		received.Store(input)
		return attempts.Add(1) > 1
	}).ServeHTTP)
	m, err := manifestsOf(sampleSpec(), backend.Cluster{})
	must(t, err)
	m.pods[0].Status = podWith(t, waitingStatus).Status
	upload := backend.Upload{Dir: "/foundry", Write: func(to backend.Archive) error {
		// busybox would fail on the first of these.
		return errors.Join(to.WriteHeader(&tar.Header{Name: "etc", Typeflag: tar.TypeReg}),
			to.WriteHeader(&tar.Header{Name: "etc", Typeflag: tar.TypeDir, Mode: 0o755}))
	}}
	must(t, s.runner.upload(t.Context(), m.pods[0], []backend.Upload{upload}, true))
	header, err := tar.NewReader(bytes.NewReader(received.Load().([]byte))).Next()
	if err != nil || attempts.Load() != 2 || "/"+header.Name != filesDir+"/1/etc" || header.Typeflag != tar.TypeDir {
		t.Fatalf("after %d attempts the pod has %+v, with the error %v", attempts.Load(), header, err)
	}

	upload.Write = func(backend.Archive) error { return io.ErrNoProgress }
	if err := s.runner.upload(t.Context(), m.pods[0], []backend.Upload{upload}, true); err == nil ||
		!strings.Contains(err.Error(), io.ErrNoProgress.Error()) {
		t.Fatalf("an upload that can't be read gave %v", err)
	}
}

func TestARefusedStreamNamesTheRight(t *testing.T) {
	s := newAPIServer(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/exec") {
			refuse(w, http.StatusForbidden, `User "me" cannot create resource "pods/exec"`)
		} else {
			reply(w, podWith(t, runningStatus))
		}
	})
	_, err := s.Connect(t.Context(), "a", backend.Target{Args: []string{"cat"}})
	wantFault(t, err, backend.CodeCluster, "you may not create pods/exec")
}
