package redact

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"foundry/internal/fault"
	"foundry/state"
)

const (
	// FileName is the file, in a host-only folder, that holds what the tokens stand for.
	FileName = "redacted.jsonl"
	// maxStored bounds that file. Later tokens are as stable, but can't be turned back.
	maxStored = 16 << 20

	version     = 1
	tokenPrefix = "REDACTED_"
)

// Vault makes one sandbox's tokens. Several goroutines and processes may use the same folder.
type Vault struct {
	path string

	lock   sync.Mutex
	key    string
	values map[string]string
	size   int
}

// entry is a line of the file. The first with a key decides the tokens, so that none can be guessed from a value.
type entry struct {
	Version int    `json:"version"`
	Key     string `json:"key,omitempty"`
	Token   string `json:"token,omitempty"`
	Value   string `json:"value,omitempty"`
}

// Open returns the vault in dir, and begins it if need be.
func Open(dir string) (*Vault, error) {
	v, err := read(dir)
	if err == nil && v.key == "" {
		if err = v.store(entry{Key: rand.Text()}); err == nil {
			v, err = read(dir)
		}
	}
	return v, err
}

func read(dir string) (*Vault, error) {
	v := &Vault{path: filepath.Join(dir, FileName), values: map[string]string{}}
	data, err := readWithoutKeys(v.path)
	if err != nil {
		return nil, err
	}
	v.size = len(data)
	for line := range bytes.Lines(data) {
		var e entry
		switch torn := json.Unmarshal(line, &e) != nil; {
		case torn:
		case e.Version > version:
			return nil, fault.New(state.CodeNewerFormat, "%s is from a newer foundry", v.path).Hint("upgrade foundry")
		case e.Token != "":
			v.values[e.Token] = e.Value
		case v.key == "":
			v.key = e.Key
		}
	}
	return v, nil
}

func (v *Vault) store(e entry) error {
	e.Version = version
	line, err := json.Marshal(e)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(v.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	// The newline comes first, so that a torn line spoils no other.
	n, err := file.Write(append([]byte("\n"), line...))
	v.size += n
	return errors.Join(err, file.Close())
}

func (v *Vault) token(kind string, value []byte) (string, error) {
	mac := hmac.New(sha256.New, []byte(v.key))
	mac.Write(value)
	token := fmt.Sprintf("%s%s_%x", tokenPrefix, kind, mac.Sum(nil)[:6])
	v.lock.Lock()
	defer v.lock.Unlock()
	if _, known := v.values[token]; known || kind == kindKey || v.size > maxStored {
		return token, nil
	}
	v.values[token] = string(value)
	return token, v.store(entry{Token: token, Value: string(value)})
}

// replace is given, as before, the end of what came ahead of text.
func (v *Vault) replace(before, text []byte, found []finding) ([]byte, error) {
	var out []byte
	done := 0
	for _, one := range found {
		if one.kind == kindEmail && startsPassword(slices.Concat(before, lastBytes(text[:one.start], maxLogin))) {
			one.kind = kindKey
		}
		token, err := v.token(one.kind, text[one.start:one.end])
		if err != nil {
			return nil, fmt.Errorf("store a redacted value: %w", err)
		}
		out, done = append(append(out, text[done:one.start]...), token...), one.end
	}
	return append(out, text[done:]...), nil
}

// Text redacts a whole text.
func (v *Vault) Text(text string) (string, error) {
	out, err := v.replace(nil, []byte(text), find([]byte(text)))
	return string(out), err
}

// Restore turns back the tokens that the vault in dir has made. Those of keys, and other text, stay as they are.
func Restore(dir string, texts []string) ([]string, error) {
	if !strings.Contains(strings.Join(texts, " "), tokenPrefix) {
		return texts, nil
	}
	v, err := read(dir)
	if err != nil {
		return nil, err
	}
	pattern := regexp.MustCompile(tokenPrefix + `[A-Z]+_[0-9a-f]{12}`)
	restored := make([]string, len(texts))
	for i, text := range texts {
		restored[i] = pattern.ReplaceAllStringFunc(text, func(token string) string {
			return cmp.Or(v.values[token], token)
		})
	}
	return restored, nil
}
