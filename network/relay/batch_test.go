package relay

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
)

func TestBatchesKeepEveryByteInOrderAndPassOnAFailure(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	sent, random := make([]byte, 8*largestBatch), rand.New(source)
	if _, err := source.Read(sent); err != nil {
		t.Fatal(err)
	}
	from, to := io.Pipe()
	b := newBatcher(to)
	failed := make(chan error)
	go func() {
		var err error
		for at := 0; err == nil; {
			end := min(len(sent), at+1+random.IntN(40<<10))
			_, err = b.Write(sent[at:end])
			at = end % len(sent)
		}
		failed <- err
	}()
	got := make([]byte, len(sent))
	if _, err := io.ReadFull(from, got); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("other bytes arrived: %v", err)
	}
	gone := errors.New("the reader is gone")
	from.CloseWithError(gone)
	if err := <-failed; !errors.Is(err, gone) {
		t.Errorf("the writer got %v", err)
	}
}
