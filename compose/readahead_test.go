package compose

import (
	"bytes"
	"errors"
	"io"
	"testing"
)

func TestOutputIsTakenFromDockerWhileNobodyUsesIt(t *testing.T) {
	output, ending := bytes.Repeat([]byte("0123456789"), 70_000), errors.New("the end")
	source, docker := io.Pipe()
	ahead := newReadAhead(source)
	defer ahead.stop()

	// This returns only once all of it has been read.
	if _, err := docker.Write(output); err != nil {
		t.Fatal(err)
	}
	docker.CloseWithError(ending)

	if got, err := io.ReadAll(ahead); !bytes.Equal(got, output) || !errors.Is(err, ending) {
		t.Errorf("got %d of %d bytes, and the error %v", len(got), len(output), err)
	}
}
