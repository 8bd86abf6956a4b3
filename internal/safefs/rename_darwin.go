package safefs

import "golang.org/x/sys/unix"

func renameNew(from int, base string, into int, newBase string) error {
	return unix.RenameatxNp(from, base, into, newBase, unix.RENAME_EXCL)
}
