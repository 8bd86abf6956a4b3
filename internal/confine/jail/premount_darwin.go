package jail

import "errors"

// Premount is for Linux.
func Premount([]string) error { return errors.ErrUnsupported }
