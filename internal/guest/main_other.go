//go:build !linux || !(amd64 || arm64)

package guest

import "errors"

// Main is the program in a sandbox, which is never such a system.
func Main([]string) error { return errors.New("this program runs only in a sandbox") }

// RunNamed knows no name on such a system.
func RunNamed([]string) (code int, named bool) { return 0, false }
