package state

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// intentsFolder holds a file for each change that is under way, or was cut short.
const intentsFolder = "intents"

// Intent is the record of a change that must not be left half made. It is on the
// disk before the change begins, and locked for as long as its command lives.
type Intent struct {
	path string
	lock *Lock
}

// ErrUnfinished says that an earlier change to the same thing has to be recovered first.
var ErrUnfinished = errors.New("an interrupted command has left it unfinished")

func (h Home) intent(kind, key string) (path, lock string) {
	return h.Path(intentsFolder, kind+"-"+key+".json"), h.Lock("intent", kind+"-"+key)
}

// RecordIntent stores value, which needs a "version" as for ReadJSON. key says
// what is changed, and must be fit for a file's name. It waits for a command
// that is changing the same thing, and calls waiting, which may be nil.
func RecordIntent[T any](ctx context.Context, home Home, kind, key string, value T, waiting func()) (*Intent, error) {
	path, lockPath := home.intent(kind, key)
	lock, err := Acquire(ctx, lockPath, waiting)
	if err != nil {
		return nil, err
	}
	if _, err = os.Lstat(path); err == nil {
		err = fmt.Errorf("%s: %w", kind, ErrUnfinished)
	} else if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
		err = errors.Join(WriteJSON(path, value), SyncDir(string(home)))
	}
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	return &Intent{path, lock}, nil
}

// UpdateIntent replaces the record, as the change goes from one step to the next.
func UpdateIntent[T any](intent *Intent, value T) error { return WriteJSON(intent.path, value) }

// Done removes the record, once the change is whole or undone.
func (i *Intent) Done() error {
	return errors.Join(os.Remove(i.path), SyncDir(filepath.Dir(i.path)), i.lock.Unlock())
}

// Abandon leaves the change to the next command.
func (i *Intent) Abandon() error { return i.lock.Unlock() }

// HasIntent reports whether a change is under way, or was cut short.
func (h Home) HasIntent(kind, key string) bool {
	path, _ := h.intent(kind, key)
	_, err := os.Lstat(path)
	return err == nil
}

// DropIntent removes the intent, if there is one, of a change to something that no longer exists.
func (h Home) DropIntent(kind, key string) error {
	path, _ := h.intent(kind, key)
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// IntentKeys lists the changes of a kind that are under way, or were cut short.
func (h Home) IntentKeys(kind string) (keys []string, err error) {
	entries, err := os.ReadDir(h.Path(intentsFolder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		key, ofKind := strings.CutPrefix(entry.Name(), kind+"-")
		if key, whole := strings.CutSuffix(key, ".json"); ofKind && whole {
			keys = append(keys, key)
		}
	}
	return keys, err
}

// ResumeIntent takes over the intent of a command that is gone. It returns nil
// if there is no such intent, or if its command still lives.
func ResumeIntent[T any](home Home, kind, key string, newest int) (intent *Intent, value T, err error) {
	path, lockPath := home.intent(kind, key)
	lock, free, err := TryAcquire(lockPath)
	if !free {
		return nil, value, err
	}
	if value, err = ReadJSON[T](path, newest); errors.Is(err, fs.ErrNotExist) {
		return nil, value, lock.Unlock() // its command has just finished
	} else if err != nil {
		return nil, value, errors.Join(err, lock.Unlock())
	}
	return &Intent{path, lock}, value, nil
}

// RecoverIntents calls finish for each intent of a kind whose command is gone.
// An intent stays until finish has succeeded, so finish must be safe to repeat.
func RecoverIntents[T any](home Home, kind string, newest int, finish func(T) error) error {
	keys, err := home.IntentKeys(kind)
	for _, key := range keys {
		err = errors.Join(err, recoverIntent(home, kind, key, newest, finish))
	}
	return err
}

func recoverIntent[T any](home Home, kind, key string, newest int, finish func(T) error) error {
	intent, value, err := ResumeIntent[T](home, kind, key, newest)
	if intent == nil {
		return err
	}
	if err := finish(value); err != nil {
		return errors.Join(err, intent.Abandon())
	}
	return intent.Done()
}
