package guest

import "context"

const (
	linesCall call[linesRequest, Lines]  = "lines"
	listCall  call[fileRequest, Listing] = "list"
)

// LargestScanned bounds a file whose lines are counted.
const LargestScanned = 256 << 20

type linesRequest struct {
	fileRequest
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

// Lines is a part of a file.
type Lines struct {
	Content []byte `json:"content"`
	// Total counts the lines of the whole file, with a last one that has no newline.
	Total int64 `json:"total"`
}

// ReadLines is ReadFile for the lines from first to last, which count from 1. It fails with ErrTooLarge if they have
// more than limit bytes, or the file more than LargestScanned.
func (f Files) ReadLines(ctx context.Context, path string, first, last, limit int64) (Lines, error) {
	file := fileRequest{Path: path, Within: f.within, Limit: limit}
	lines, err := linesCall.do(ctx, f.client, linesRequest{file, first, last})
	if int64(len(lines.Content)) > limit {
		return Lines{}, ErrTooLarge
	}
	return lines, err
}

// Listing is the start of a folder, in the order of the names.
type Listing struct {
	Entries []ListEntry `json:"entries"`
	Total   int         `json:"total"`
}

// ListEntry is a file of any kind.
type ListEntry struct {
	Name string `json:"name"`
	// Type is file, folder, symlink or other. Only a file has a Size.
	Type string `json:"type"`
	Size int64  `json:"size,omitempty"`
}

// List returns up to limit entries of a folder. It fails with ErrOutside, ErrNotFound, ErrNotFolder or ErrTooLarge.
func (f Files) List(ctx context.Context, path string, limit int) (Listing, error) {
	folder, err := listCall.do(ctx, f.client, fileRequest{Path: path, Within: f.within, Limit: int64(limit)})
	folder.Entries = folder.Entries[:min(len(folder.Entries), limit)]
	return folder, err
}
