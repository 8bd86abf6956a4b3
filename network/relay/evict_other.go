//go:build !linux

package relay

import "fmt"

// evict needs Linux, where every sandbox runs.
func evict(address string) error { return fmt.Errorf("%s is in use", address) }
