package config

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"foundry/internal/fault"
)

// Item is one thing that a repository asks for and that needs trust.
type Item struct {
	// Value is complete, since the user must judge it. It is the repository's text: escape it to print it.
	Value
	// Content is whatever else the item depends on, such as a Dockerfile. It is hashed, never shown.
	Content []byte `json:"-"`
	// Separate has it trusted by itself, since flags decide whether a sandbox asks for it.
	Separate bool `json:"-"`
}

// Request is all that a repository asks for. Callers append their own items.
type Request []Item

// Request lists the widening settings of the repository's layers, and reads the files that they refer to.
func (l *Layers) Request() (Request, error) {
	request := Request{}
	for _, s := range l.settings {
		if !s.withheld {
			continue
		}
		readBase := l.repo.ReadBase
		if s.shown.Layer == Local {
			readBase = nil
		}
		content, err := s.paths.fingerprint(readBase)
		if err != nil {
			return nil, fault.New(fault.Config, "%s: read what %s refers to: %w", s.shown.Place(), s.shown.Key, err)
		}
		request = append(request, Item{Value: s.shown, Content: content})
	}
	return request, nil
}

// hashes has one hash for each separate item, and one for the rest.
func (r Request) hashes() (hashes []string) {
	var rest Request
	for _, item := range r {
		if item.Separate {
			hashes = append(hashes, Request{item}.hash())
		} else {
			rest = append(rest, item)
		}
	}
	if len(rest) > 0 {
		hashes = append(hashes, rest.hash())
	}
	return hashes
}

// hash ignores lines and order, so that tidying a file keeps its trust.
func (r Request) hash() string {
	lines := make([]string, len(r))
	for i, item := range r {
		lines[i] = fmt.Sprintf("%q %q %q %x\n", item.Layer, item.Key, item.Value.Value, sha256.Sum256(item.Content))
	}
	slices.Sort(lines)
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(lines, ""))))
}
