package state

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"testing"
)

func TestAHomeIsKnownByARandomID(t *testing.T) {
	home := Home(t.TempDir() + "/home")
	after := func(steps ...error) (id, former string) {
		t.Helper()
		if err := errors.Join(steps...); err != nil {
			t.Fatal(err)
		}
		return home.ID(), home.FormerID()
	}
	if id, _ := after(home.Open()); id != "" {
		t.Errorf("a home that doesn't exist has the id %q", id)
	}
	first, former := after(home.Create(), os.Mkdir(home.Path("repos"), 0o700))
	if again, _ := after(home.Create(), home.Open()); first == "" || again != first || former != "" {
		t.Errorf("a new home has the id %q, then %q, and the former id %q", first, again, former)
	}
	if second, _ := after(os.RemoveAll(string(home)), home.Create()); second == first {
		t.Error("two homes at one path share an id")
	}
	id, former := after(os.Remove(home.Path(identityFile)), os.Mkdir(home.Path("repos"), 0o700), home.Open())
	if want := fmt.Sprintf("%x", sha256.Sum256([]byte(home)))[:16]; former != want || id == "" || id == want {
		t.Errorf("a home of format 1 has the id %q and the former id %q, want the latter to be %q", id, former, want)
	}
}
