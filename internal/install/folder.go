package install

import (
	"path"
	"regexp"

	"foundry/internal/parse"
	"foundry/internal/safefs"
)

// folder is one in a workspace.
type folder struct {
	workspace safefs.Folder
	dir       string
}

func (f folder) has(name string) bool {
	_, err := f.workspace.Lstat(path.Join(f.dir, name))
	return err == nil
}

// text returns the start of a file, and nothing if it can't be read: reporting that is left to the file's own tool.
func (f folder) text(name string) []byte {
	data, _, err := safefs.ReadStart(f.workspace, path.Join(f.dir, name), parse.MaxBytes)
	if err != nil {
		return nil
	}
	return parse.Decode(data)
}

// pathsIn returns the paths that a pattern's group finds in a file, given from the top of the workspace.
func (f folder) pathsIn(name, pattern string) (paths []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(f.text(name), -1) {
		paths = append(paths, path.Join(f.dir, string(match[1])))
	}
	return paths
}
