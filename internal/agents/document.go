package agents

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"foundry/internal/parse"
)

// document is an agent's settings. Their shape is the agent's, and changes with its versions.
type document = map[string]any

const maxSettingsSize = 32 << 20

// section returns the object at path, and makes it if need be.
func section(doc document, path ...string) document {
	for _, key := range path {
		next, ok := doc[key].(document)
		if !ok {
			next = document{}
			doc[key] = next
		}
		doc = next
	}
	return doc
}

// These return a value of a document if it has that type, and else the zero value.
func object(value any) document { doc, _ := value.(document); return doc }
func text(value any) string     { text, _ := value.(string); return text }

func documents(value any) (all []document) {
	list, _ := value.([]any)
	for _, item := range list {
		all = append(all, object(item))
	}
	return all
}

func texts(value any) (all []string) {
	list, _ := value.([]any)
	for _, item := range list {
		all = append(all, fmt.Sprint(item))
	}
	return all
}

func values(texts []string) []any {
	all := []any{}
	for _, text := range texts {
		all = append(all, text)
	}
	return all
}

func sortedKeys(doc document) []string { return slices.Sorted(maps.Keys(doc)) }

// withKeys adds to doc what from has under these keys.
func withKeys(doc, from document, keys ...string) document {
	for _, key := range keys {
		if value, ok := from[key]; ok {
			doc[key] = value
		}
	}
	return doc
}

func setUnlessEmpty(doc document, key string, value document) {
	if len(value) > 0 {
		doc[key] = value
	}
}

// sourceFile is one of the user's files as it is on the host, secrets and all.
type sourceFile struct {
	path string
	doc  document
}

// read returns an empty document for a file that is missing or can't be used. With wanted, it may have only those keys.
func (r *renderer) read(dir, name string, wanted ...string) sourceFile {
	file := sourceFile{filepath.Join(dir, name), document{}}
	if dir == "" {
		return file
	}
	if doc, err := readDocument(file.path, wanted); err == nil {
		file.doc = doc
	} else if !errors.Is(err, fs.ErrNotExist) {
		r.skip(file.path, err)
	}
	return file
}

// pick returns the listed keys of a file, less the ones that hold a secret.
func (r *renderer) pick(file sourceFile, keys ...string) document {
	kept := document{}
	for _, key := range keys {
		if value, ok := file.doc[key]; ok {
			if value, err := r.clean(key, value, false); err != nil {
				r.skip(fmt.Sprintf("%s in %s", key, file.path), err)
			} else {
				kept[key] = value
			}
		}
	}
	return kept
}

// readDocument reads TOML, or the wanted keys, or all, of JSON that may have comments.
// Its errors never quote the file, which may hold secrets.
func readDocument(path string, wanted []string) (document, error) {
	data, err := readFile(path, maxSettingsSize)
	if err != nil {
		return nil, err
	}
	return parseDocument(path, data, wanted)
}

func parseDocument(path string, data []byte, wanted []string) (document, error) {
	doc := document{}
	if data = bytes.TrimSpace(parse.Decode(data)); len(data) == 0 {
		return doc, nil
	}
	if strings.HasSuffix(path, ".toml") {
		if toml.Unmarshal(data, &doc) != nil {
			return nil, errors.New("it is not valid TOML")
		}
		return doc, nil
	}
	var raw map[string]json.RawMessage
	if json.Unmarshal(data, &raw) != nil {
		value, err := parse.JSON(data)
		if err == nil {
			err = json.Unmarshal(value.Pack(), &raw)
		}
		if err != nil {
			return nil, errors.New("it is not a valid JSON object")
		}
	}
	for key, text := range raw {
		if len(wanted) == 0 || slices.Contains(wanted, key) {
			var value any
			if err := json.Unmarshal(text, &value); err != nil {
				return nil, err
			}
			doc[key] = value
		}
	}
	return doc, nil
}

func marshal(path string, doc document) (data []byte, err error) {
	if strings.HasSuffix(path, ".toml") {
		data, err = toml.Marshal(doc)
	} else {
		data, err = json.MarshalIndent(doc, "", "  ")
	}
	if err != nil {
		return nil, fmt.Errorf("make ~/%s: %w", path, err)
	}
	return append(data, '\n'), nil
}

func (h *Home) write(path string, doc document) error {
	data, err := marshal(path, doc)
	h.Files[path], h.Documents[path] = File{data, 0o600}, true
	return err
}
