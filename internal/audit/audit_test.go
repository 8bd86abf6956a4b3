package audit

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func TestWritersAtOnceLoseNothingAcrossARotation(t *testing.T) {
	dir := t.TempDir()
	long := strings.Repeat("<", 2*maxText)
	const writers, each = 4, 250
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			for range each {
				if err := Append(dir, Event{Kind: Request, Host: long, Path: long, Detail: long}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	count := 0
	err := Read(dir, func(Event) error { count++; return nil })
	info, statErr := os.Stat(filepath.Join(dir, FileName))
	if err := errors.Join(err, statErr); err != nil || count != writers*each || info.Size() > MaxFileSize/2 {
		t.Errorf("read %d events, %v", count, err)
	}
}

func TestFollowSeesEachEventOnceAcrossARotationAndATornLine(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, FileName)
	torn := []byte("{\"kind\":\n")
	if err := errors.Join(os.WriteFile(path, torn, 0o600), Append(dir, Event{Host: "a"})); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	seen := ""
	err := Follow(ctx, dir, func(event Event) error {
		switch seen += event.Host; event.Host {
		case "a":
			return errors.Join(Append(dir, Event{Host: "b"}), os.Rename(path, path+".1"), Append(dir, Event{Host: "c"}))
		case "c":
			cancel()
		}
		return nil
	})
	if err != nil || seen != "abc" {
		t.Errorf("saw %q, %v", seen, err)
	}
}
