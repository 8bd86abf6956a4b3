package run

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"testing"
	"time"
)

func TestCancellingOnTheHostEndsADaemonToo(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		script := `(env -i setsid sh -c 'echo ready; exec sleep 100' &); exec sleep 100`
		attempt := Attempt{Command: Command{Args: []string{"sh", "-c", script}}}
		attempt.Stdout = writer
		_, err := OnHost(ctx, attempt, t.TempDir())
		ended <- errors.Join(err, writer.Close())
	}()
	if err := reader.SetReadDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	if line, err := bufio.NewReader(reader).ReadString('\n'); line != "ready\n" {
		t.Fatal(line, err)
	}
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	// The pipe ends only once no process holds it.
	if _, err := io.ReadAll(reader); err != nil {
		t.Error(err)
	}
}
