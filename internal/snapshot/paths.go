package snapshot

import (
	"encoding/json"
	"strconv"
	"strings"
)

// Paths is a set of paths in the workspace.
type Paths map[string]bool

// PathsOf returns the set of names.
func PathsOf(names ...string) Paths {
	paths := make(Paths, len(names))
	for _, name := range names {
		paths[name] = true
	}
	return paths
}

// Covers reports whether name is one of the paths, or lies below one.
func (p Paths) Covers(name string) bool {
	for ; len(p) > 0 && name != ""; name = name[:max(0, strings.LastIndexByte(name, '/'))] {
		if p[name] {
			return true
		}
	}
	return false
}

// MarshalJSON is that of ByPath.
func (p Paths) MarshalJSON() ([]byte, error) { return ByPath[bool](p).MarshalJSON() }

// UnmarshalJSON is that of ByPath.
func (p *Paths) UnmarshalJSON(data []byte) error { return (*ByPath[bool])(p).UnmarshalJSON(data) }

// ByPath is a map whose keys are paths.
type ByPath[V any] map[string]V

// MarshalJSON escapes the paths, since JSON would alter one that isn't UTF-8.
func (m ByPath[V]) MarshalJSON() ([]byte, error) {
	escaped := make(map[string]V, len(m))
	for name, value := range m {
		quoted := strconv.Quote(name)
		escaped[quoted[1:len(quoted)-1]] = value
	}
	return json.Marshal(escaped)
}

// UnmarshalJSON reads what MarshalJSON writes.
func (m *ByPath[V]) UnmarshalJSON(data []byte) error {
	var escaped map[string]V
	if err := json.Unmarshal(data, &escaped); err != nil {
		return err
	}
	*m = make(ByPath[V], len(escaped))
	for key, value := range escaped {
		name, err := strconv.Unquote(`"` + key + `"`)
		if err != nil {
			return err
		}
		(*m)[name] = value
	}
	return nil
}
