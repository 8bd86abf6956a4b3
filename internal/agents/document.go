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

// readSettings returns those keys of one of the user's files that are listed,
// less the ones that hold a secret. Under servers, each MCP server is judged alone.
func (r *renderer) readSettings(dir, name, servers string, keys ...string) document {
	kept := document{}
	if dir == "" {
		return kept
	}
	path := filepath.Join(dir, name)
	doc, err := readDocument(path, append(keys, servers))
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			r.skip(path, err)
		}
		return kept
	}
	for _, key := range keys {
		if value, ok := doc[key]; ok {
			if value, err := r.clean(key, value, false); err != nil {
				r.skip(fmt.Sprintf("%s in %s", key, path), err)
			} else {
				kept[key] = value
			}
		}
	}
	all := section(doc, servers)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if r.Secrets.InText(name) {
			r.skip("an MCP server in "+path, errSecret)
		} else if server, err := r.cleanServer(section(all, name)); err != nil {
			r.skip(fmt.Sprintf("the MCP server %s in %s", name, path), err)
		} else {
			section(kept, servers)[name] = server
		}
	}
	return kept
}

// readDocument reads TOML, or the wanted keys of JSON that may have comments.
// Its errors never quote the file, which may hold secrets.
func readDocument(path string, wanted []string) (document, error) {
	data, err := readFile(path, maxSettingsSize)
	if err != nil {
		return nil, err
	}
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
	for _, key := range wanted {
		if text, ok := raw[key]; ok {
			var value any
			if err := json.Unmarshal(text, &value); err != nil {
				return nil, err
			}
			doc[key] = value
		}
	}
	return doc, nil
}

func (r *renderer) write(path string, doc document) (err error) {
	var data []byte
	if strings.HasSuffix(path, ".toml") {
		data, err = toml.Marshal(doc)
	} else {
		data, err = json.MarshalIndent(doc, "", "  ")
	}
	if err != nil {
		return fmt.Errorf("make ~/%s: %w", path, err)
	}
	r.Files[path] = File{append(data, '\n'), 0o600}
	return nil
}
