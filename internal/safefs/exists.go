package safefs

import "path/filepath"

func Exists(path string) bool { return Dir(filepath.Dir(path)).Exists(filepath.Base(path)) }
