package state

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"foundry/internal/fault"
)

func TestALockExcludesAndLeavesNoFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.lock")
	var holders atomic.Int32
	var workers sync.WaitGroup
	for range 6 {
		workers.Go(func() {
			for taken := 0; taken < 100; {
				lock, ok, err := TryAcquire(path)
				if !ok {
					if err != nil {
						t.Error(err)
						return
					}
					continue
				}
				taken++
				if holders.Add(1) != 1 {
					t.Error("two hold the lock")
				}
				_, err = os.Stat(path)
				holders.Add(-1)
				if err := errors.Join(err, lock.Unlock()); err != nil {
					t.Error(err)
				}
			}
		})
	}
	workers.Wait()
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the lock's file stays: %v", err)
	}
}

func TestASharedLockHoldsUntilItsLastHolderLeaves(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.lock")
	first, err1 := AcquireShared(t.Context(), path, nil)
	second, err2 := AcquireShared(t.Context(), path, nil)
	if err := errors.Join(err1, err2); err != nil {
		t.Fatal(err)
	}
	for i, lock := range []*Lock{first, second} {
		if _, ok, err := TryAcquire(path); ok || err != nil {
			t.Fatalf("with %d holders: taken %t, %v", 2-i, ok, err)
		}
		if err := lock.Unlock(); err != nil {
			t.Fatal(err)
		}
	}
	if _, ok, err := TryAcquire(path); !ok {
		t.Errorf("a free lock can't be taken: %v", err)
	}
}

func TestReadJSONTellsNewerFromDamaged(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.json")
	for content, want := range map[string]fault.Code{
		`{"version": 2, "name": []}`: CodeNewerFormat, `{"version": 1, "name": []}`: CodeDamaged, `{}`: CodeDamaged,
		``: CodeDamaged,
	} {
		if err := WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := ReadJSON[struct{ Name string }](path, 1); fault.CodeOf(err) != want {
			t.Errorf("%q: got %v, want %s", content, err, want)
		}
	}
}
