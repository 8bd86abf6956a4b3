package snapshot

import (
	"fmt"
	"io"

	"foundry/internal/safefs"
)

// Stamp leaves out a folder's time, which every passing lock file changes.
func Stamp(sum io.Writer, entry safefs.Entry) {
	if info := entry.Info; !info.IsDir() || entry.Unreadable != nil {
		fmt.Fprintf(sum, "%s\x00%d %d %d\n", entry.Path, info.Mode(), info.Size(), info.ModTime().UnixNano())
	}
}
