package files

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// indexVersion must rise when the format, or search.classify, changes.
const indexVersion = 2

// index remembers the listings of a search, so that the next one only asks each
// folder whether it has changed. Its file is a checksum, then six fields a
// folder, each after a NUL: JSON would take longer to read than the search does.
type index struct {
	path    string
	folders map[string]folder
	// stale says that the file lacks some of folders.
	stale bool
}

// loadIndex takes a file that is missing or damaged for an empty one.
func loadIndex(cacheDir, root string, guarded names) index {
	key := sha256.Sum256(fmt.Append(nil, indexVersion, root, guarded))
	x := index{path: filepath.Join(cacheDir, fmt.Sprintf("%x", key[:16]))}
	data, err := os.ReadFile(x.path)
	sum, body, _ := strings.Cut(string(data), "\n")
	if err != nil || sum != checksum(body) {
		return x
	}
	fields := strings.Split(body, "\x00")[1:]
	x.folders = make(map[string]folder, len(fields)/6)
	for ; len(fields) >= 6; fields = fields[6:] {
		inode, inodeErr := strconv.ParseUint(fields[1], 10, 64)
		changed, changedErr := strconv.ParseInt(fields[2], 10, 64)
		if inodeErr == nil && changedErr == nil {
			x.folders[fields[0]] = folder{
				inode, changed, splitNames(fields[3]), splitNames(fields[4]), splitNames(fields[5]),
			}
		}
	}
	return x
}

// forgetChanged keeps the listings that still hold. This is most of a search's time, so every core helps.
func (x index) forgetChanged() {
	dirs := slices.Collect(maps.Keys(x.folders))
	changed := make([]bool, len(dirs))
	var asking sync.WaitGroup
	for first, step := 0, runtime.GOMAXPROCS(0); first < step; first++ {
		asking.Go(func() {
			for i := first; i < len(dirs); i += step {
				var stat unix.Stat_t
				old := x.folders[dirs[i]]
				err := unix.Lstat(dirs[i], &stat)
				changed[i] = err != nil || old.inode != stat.Ino || old.changed != stat.Ctim.Nano()
			}
		})
	}
	asking.Wait()
	for i, dir := range dirs {
		if changed[i] {
			delete(x.folders, dir)
		}
	}
}

func splitNames(joined string) []string {
	if joined == "" {
		return nil
	}
	return strings.Split(joined, "/")
}

func checksum(body string) string { return fmt.Sprint(crc32.ChecksumIEEE([]byte(body))) }

// save needs no fsync, as the checksum shows a torn file.
func (x index) save() error {
	if !x.stale {
		return nil
	}
	var body strings.Builder
	for dir, f := range x.folders {
		fmt.Fprintf(&body, "\x00%s\x00%d\x00%d\x00%s\x00%s\x00%s", dir, f.inode, f.changed,
			strings.Join(f.found, "/"), strings.Join(f.inner, "/"), strings.Join(f.foreign, "/"))
	}
	return errors.Join(
		os.MkdirAll(filepath.Dir(x.path), 0o700),
		os.WriteFile(x.path, []byte(checksum(body.String())+"\n"+body.String()), 0o600),
	)
}
