package config

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"foundry/credentials"
	"foundry/internal/cmdrule"
	"foundry/internal/fault"
	"foundry/internal/safefs"
)

// Status says how an item stands to what the user has granted.
type Status string

// Only a granted item is in force.
const (
	Granted Status = "granted"
	// New was never granted.
	New Status = "new"
	// Changed was granted, but with other content in a file that it names, or in a part that is hidden.
	Changed Status = "changed"
	// Unchanged was granted, but among other settings than it has beside it now.
	Unchanged Status = "unchanged"
)

// Item is one thing that a repository asks for and that needs trust. Its JSON is a contract.
type Item struct {
	// Value is complete, since the user must judge it. It is the repository's text: escape it to print it.
	Value
	Status Status `json:"status,omitempty"`
	// Runs are the commands that it would run outside any sandbox.
	Runs []string `json:"runs,omitempty"`
	// Public stands for the value in messages and in stored files, if that may hold a secret.
	Public string `json:"-"`
	// Content is whatever else the item depends on, such as a Dockerfile. It is hashed, never shown.
	Content []byte `json:"-"`
	// Separate has it trusted by itself, since flags decide whether a sandbox asks for it.
	Separate bool `json:"-"`
	// Package is the folder whose settings it is trusted with, or "" for the top.
	Package string `json:"-"`
}

// redacted returns the item without anything that could be a secret.
func (i Item) redacted() Item {
	public := Item{Value: i.Value, Status: i.Status}
	public.Value.Value = cmp.Or(i.Public, i.Value.Value)
	for _, line := range i.Runs {
		if i.Layer == Local || (credentials.Secrets{}).InCommandLine(line) {
			line = hidden
		}
		public.Runs = append(public.Runs, line)
	}
	return public
}

// Summary returns the item as it may be stored: without a secret, and of a bounded size.
func (i Item) Summary() Item {
	const longest, mostCommands = 500, 20
	cut := func(text string) string {
		if short := fmt.Sprintf("%.*s", longest, text); short != text {
			return short + "..."
		}
		return text
	}
	i = i.redacted()
	i.Key, i.Value.Value, i.Runs = cut(i.Key), cut(i.Value.Value), i.Runs[:min(len(i.Runs), mostCommands)]
	for n := range i.Runs {
		i.Runs[n] = cut(i.Runs[n])
	}
	return i
}

// Warning says that the item is left out. The clause says until when.
func (i Item) Warning(clause string) string {
	text := fmt.Sprintf("%s asks for %s: %s, %s", i.Place(), i.Key, i.Value.Value, clause)
	if i.Status != "" {
		text += " (" + string(i.Status) + ")"
	}
	const mostShown = 3
	for n, line := range i.redacted().Runs {
		if n == mostShown {
			return fmt.Sprintf("%s\nand %d more", text, len(i.Runs)-n)
		}
		text += "\nit would run: " + safefs.Abridge(line)
	}
	return text
}

func (s setting) item() Item {
	item := Item{Value: s.shown, Status: s.status, Public: s.public().Value, Package: s.folder}
	if list, ok := reflect.TypeAssert[Credentials](s.decoded); ok && list[0].From.Command != nil {
		item.Runs = []string{cmdrule.Quote(list[0].From.Command)}
	}
	return item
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
		item := s.item()
		var err error
		if item.Content, err = s.paths.fingerprint(readBase); err != nil {
			return nil, fault.New(fault.Config, "%s: read what %s refers to: %w", s.shown.Place(), s.shown.Key, err)
		}
		request = append(request, item)
	}
	return request, nil
}

// Waiting returns those of the marked items that are not granted.
func (r Request) Waiting() Request {
	return slices.DeleteFunc(slices.Clone(r), func(item Item) bool { return item.Status == Granted })
}

// hashes has for each item the hash under which it is granted: its own if it is separate, or else that of all
// the others of its folder.
func (r Request) hashes() []string {
	folders := map[string]Request{}
	for _, item := range r {
		if !item.Separate {
			folders[item.Package] = append(folders[item.Package], item)
		}
	}
	together := map[string]string{}
	for folder, items := range folders {
		together[folder] = items.hash()
	}
	hashes := make([]string, len(r))
	for i, item := range r {
		if hashes[i] = together[item.Package]; item.Separate {
			hashes[i] = Request{item}.hash()
		}
	}
	return hashes
}

// hash ignores lines and order, so that tidying a file keeps its trust. Stored grants depend on its spelling.
func (r Request) hash() string {
	lines := make([]string, len(r))
	for i, item := range r {
		lines[i] = fmt.Sprintf("%q %q %q %x\n", item.Layer, item.Key, item.Value.Value, sha256.Sum256(item.Content))
		if item.Package != "" {
			lines[i] = fmt.Sprintf("in %q %s", item.Package, lines[i])
		}
	}
	slices.Sort(lines)
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(lines, ""))))
}
