package versions

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"foundry/internal/parse"
)

// lines returns the lines of text that hold more than a comment.
func lines(text []byte) (found []string) {
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(line); line != "" {
			found = append(found, line)
		}
	}
	return found
}

// firstLine reads a file that holds one tool's version. pyenv's may list further ones, and nvm's may have settings.
func firstLine(tool string) func([]byte) ([]Request, error) {
	return func(text []byte) ([]Request, error) {
		for _, line := range lines(text) {
			key, _, isSetting := strings.Cut(line, "=")
			if !isSetting || key == "" || strings.ContainsAny(key, "<>~!") {
				return one(tool, line)
			}
		}
		return nil, errors.New("it holds no version")
	}
}

// readToolVersions takes the first version of each line, which is the one that asdf puts on the PATH.
func readToolVersions(text []byte) ([]Request, error) {
	var found list
	for _, line := range lines(text) {
		fields := append(strings.Fields(line), "")
		found.add(fields[0], fields[1])
	}
	return found.result()
}

func readMise(text []byte) ([]Request, error) {
	var file struct{ Tools map[string]any }
	if err := readTOML(text, &file); err != nil {
		return nil, err
	}
	var found list
	for _, tool := range slices.Sorted(maps.Keys(file.Tools)) {
		value := file.Tools[tool]
		if several, ok := value.([]any); ok && len(several) > 0 {
			value = several[0]
		}
		if options, ok := value.(map[string]any); ok {
			value = options["version"]
		}
		// A bare 3.10 would be read as 3.1, and mise refuses it too.
		if _, isFloat := value.(float64); isFloat {
			value = fmt.Sprint(value, " without quotes")
		}
		found.add(tool, fmt.Sprint(value))
	}
	return found.result()
}

func readTOML[T any](text []byte, into *T) error {
	err := toml.Unmarshal(text, into)
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		return &parse.LineError{Line: line, Err: err}
	}
	return err
}

// readGo reads go.mod and go.work. Only the lax parser takes directives that are newer than it, and
// it leaves the toolchain line in the syntax tree.
func readGo(text []byte) ([]Request, error) {
	file, err := modfile.ParseLax("", text, anyVersion)
	if problems, ok := errors.AsType[modfile.ErrorList](err); ok {
		return nil, &parse.LineError{Line: problems[0].Pos.Line, Err: problems[0].Err}
	} else if err != nil {
		return nil, err
	}
	var found list
	for _, statement := range file.Syntax.Stmt {
		if line, ok := statement.(*modfile.Line); ok && len(line.Token) == 2 && line.Token[0] == "toolchain" {
			// A vendor's build has a suffix, as in go1.22.3-acme.
			version, _, _ := strings.Cut(line.Token[1], "-")
			found.add("go", version)
		}
	}
	for i := range found.requests {
		found.requests[i].OrNewer = true
	}
	if file.Go != nil {
		// go ignores a toolchain that is older than the go line.
		found.requests = slices.DeleteFunc(found.requests, func(toolchain Request) bool {
			return Compare(toolchain.Version.Prefix, file.Go.Version) < 0
		})
		found.add("go", ">="+file.Go.Version)
	}
	return found.result()
}

// anyVersion keeps a requirement of a branch, which go would look up, from spoiling the file.
func anyVersion(path, _ string) (string, error) {
	_, suffix, _ := module.SplitPathVersion(path)
	return cmp.Or(strings.TrimSuffix(strings.TrimLeft(suffix, "/."), "-unstable"), "v0") + ".0.0", nil
}

func readPackageJSON(text []byte) ([]Request, error) {
	value, err := parse.JSON(text)
	if err != nil {
		return nil, err
	}
	var file struct {
		PackageManager string
		// Old packages have a list here.
		Engines json.RawMessage
	}
	if err := json.Unmarshal(value.Pack(), &file); err != nil {
		return nil, errors.New("it must be an object, whose packageManager is text such as pnpm@9.1.0")
	}
	var found list
	if file.PackageManager != "" {
		tool, version, _ := strings.Cut(file.PackageManager, "@")
		version, _, _ = strings.Cut(version, "+")
		found.add(tool, version)
	}
	// To npm, engines is only advice, so a range that can't be read is not worth a warning.
	var engines struct{ Node string }
	if json.Unmarshal(file.Engines, &engines) == nil {
		if request, err := Parse("node", engines.Node); err == nil {
			found.requests = append(found.requests, request)
		}
	}
	return found.result()
}

// readPnpmLock asks for an older pnpm if today's would refuse the lock file.
func readPnpmLock(start []byte) ([]Request, error) {
	for _, line := range lines(start) {
		format, isFormat := strings.CutPrefix(line, "lockfileVersion:")
		major, isOld := map[string]string{"5.3": "6", "5.4": "7", "6.0": "8", "6.1": "8"}[strings.Trim(format, ` '"`)]
		if isFormat && isOld {
			return one("pnpm", major)
		}
	}
	return nil, nil
}

func readUVLock(start []byte) ([]Request, error) {
	// What follows this key may be cut off in the middle of a list.
	for _, line := range lines(start) {
		if strings.HasPrefix(line, "requires-python") {
			var file struct {
				Python string `toml:"requires-python"`
			}
			if err := toml.Unmarshal([]byte(line), &file); err != nil {
				return nil, fmt.Errorf("requires-python: %w", err)
			}
			return one("python", file.Python)
		}
	}
	return nil, nil
}

// readRust reads TOML, or the bare channel that the file held at first.
func readRust(text []byte) ([]Request, error) {
	if !bytes.ContainsAny(text, "=[") {
		return firstLine("rust")(text)
	}
	var file struct{ Toolchain struct{ Channel string } }
	if err := readTOML(text, &file); err != nil || file.Toolchain.Channel == "" {
		return nil, err
	}
	return one("rust", file.Toolchain.Channel)
}
