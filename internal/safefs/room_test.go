package safefs

import (
	"archive/tar"
	"errors"
	"testing"
)

func TestARoomCountsEmptyMembersAndLeavesSomeOfTheDisk(t *testing.T) {
	room, err := NewRoom(t.TempDir(), 1<<20)
	taken := 0
	for ; err == nil && taken < 1000; taken++ {
		err = room.take(&tar.Header{Name: "empty"})
	}
	if !errors.Is(err, ErrNoRoom) || taken < 200 {
		t.Errorf("after %d empty files: %v", taken, err)
	}
	if room, err = NewRoom(t.TempDir(), 1<<62); err == nil {
		err = room.take(&tar.Header{Name: "large", Size: 1 << 60})
	}
	if !errors.Is(err, ErrNoRoom) {
		t.Errorf("a file that is larger than the disk: %v", err)
	}
}
