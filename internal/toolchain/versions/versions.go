// Package versions reads which tools a commit asks for, and in which versions. It
// runs nothing of the commit's, installs nothing, and doesn't know what can be had.
package versions

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"

	"foundry/internal/git"
	"foundry/internal/parse"
	"foundry/internal/progress"
)

// maxTools bounds what one commit can have installed.
const maxTools = 32

// Request is one tool that a commit asks for.
type Request struct {
	// Tool is a name in lower case, of letters, digits, ".", "_" and "-". Aliases such as nodejs become node.
	Tool    string
	Version Constraint
	// OrNewer says that a newer version will do if Version can't be had, as for go.mod's toolchain line.
	OrNewer bool
	// File is the path in the commit that asks for it.
	File string
}

// Read returns one request for each tool that a commit asks for, sorted by tool. It warns of each file that it can't
// understand, and goes on. Unless the commit has a file that can state a version, it starts no process.
//
// The files of workdir count first, then those of each folder above it, and in one folder the order is that of
// sources. The first file that gives a version decides. One that gives only a range, or only implies the tool, lets
// the files after it narrow that.
func Read(ctx context.Context, tree *git.Tree, workdir string, report progress.Reporter) ([]Request, error) {
	has := func(name string) bool {
		entry, found := tree.Entries[name]
		return found && entry.Mode != git.ModeGitlink
	}
	found := present(workdir, has)
	var names []string
	for _, file := range found {
		if file.read != nil {
			names = append(names, file.name)
		}
	}
	contents, err := readAll(ctx, tree, names, has)
	if err != nil {
		return nil, fmt.Errorf("read the repository's version files: %w", err)
	}
	return resolve(found, contents, report), nil
}

// present returns the sources that are there, with their whole paths, in the order in which they count.
func present(workdir string, has func(name string) bool) (found []source) {
	for dir := path.Clean(workdir); ; dir = path.Dir(dir) {
		for _, file := range sources {
			file.name = path.Join(dir, file.name)
			if file.wrapper != "" && has(path.Join(dir, file.wrapper)) {
				file.implies = file.implies[:1]
			}
			if has(file.name) {
				found = append(found, file)
			}
		}
		if dir == path.Dir(dir) {
			return found
		}
	}
}

// readAll returns each file up to one byte more than parse.MaxBytes. It follows a symlink to a
// regular file of the commit, as .nvmrc often is one, and leaves out any other.
func readAll(ctx context.Context, tree *git.Tree, names []string, has func(string) bool) (map[string][]byte, error) {
	contents, targets := map[string][]byte{}, map[string]string{}
	keep := func(name string, mode fs.FileMode, content io.Reader) error {
		data, err := io.ReadAll(io.LimitReader(content, parse.MaxBytes+1))
		if mode.IsRegular() {
			contents[name] = data
		} else if target := path.Join(path.Dir(name), string(data)); has(target) && !path.IsAbs(string(data)) {
			targets[name] = target
		}
		return err
	}
	if err := tree.ReadEach(ctx, names, keep); err != nil {
		return nil, err
	}
	err := tree.ReadEach(ctx, slices.Collect(maps.Values(targets)), keep)
	for name, target := range targets {
		if data, found := contents[target]; found && tree.Entries[target].Mode != git.ModeSymlink {
			contents[name] = data
		}
	}
	return contents, err
}

func resolve(found []source, contents map[string][]byte, report progress.Reporter) (requests []Request) {
	chosen := map[string]Request{}
	for _, file := range found {
		asked, err := file.requests(contents)
		if err != nil {
			report.Warn("%s: %v", file.name, err)
		}
		for _, request := range asked {
			request.File = file.name
			earlier, seen := chosen[request.Tool]
			if !seen && len(chosen) == maxTools {
				report.Warn("%s: %s and the tools after it are left out, as the limit is %d",
					file.name, request.Tool, maxTools)
				break
			}
			both, possible := earlier.Version.narrow(request.Version)
			if !seen || earlier.Version.Prefix == "" && !earlier.Version.Latest && possible && both != earlier.Version {
				request.Version = both
				chosen[request.Tool] = request
			}
		}
	}
	for _, tool := range slices.Sorted(maps.Keys(chosen)) {
		requests = append(requests, chosen[tool])
	}
	return requests
}
