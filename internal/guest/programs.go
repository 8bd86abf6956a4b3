package guest

import (
	"path"
	"slices"
	"strings"
)

// AddedPrograms are the names under which the guest stands for a program that foundry adds to any image. It runs the
// image's own if that will do, and otherwise the one in the tool store, which it first has the gateway fetch.
var AddedPrograms = []string{"claude", "codex", "gemini", "opencode", "tmux", "gh"}

const (
	// ProgramsFile holds the ProgramSettings, in /foundry/etc.
	ProgramsFile = "programs.json"
	// Latest stands for the version of a program that isn't pinned.
	Latest = "latest"
	// Node names the link to the Node that runs those programs that are scripts.
	Node = "node"
	// OldestGH is the first gh whose queries GitHub still answers.
	OldestGH = "2.82.1"
	// OldestGlibc is the glibc that the tool store's programs are chosen for, whichever image asks first.
	OldestGlibc = "2.28"
	// FetchOnly is a variable that makes an added program get ready, and not run. Its FetchEvents then go to stdout.
	FetchOnly = "FOUNDRY_FETCH_ONLY"
	// CodeUnavailable is the exit code of an added program that can't be had, like a shell's for "not found".
	CodeUnavailable = 127
)

// ProgramSettings tell the guest where the added programs come from.
type ProgramSettings struct {
	// Links is a folder with a ProgramLink for each version that has been fetched.
	Links string `json:"links"`
	// A POST to URL followed by a program's name, through the proxy at the address Proxy, fetches it.
	URL   string `json:"url"`
	Proxy string `json:"proxy"`
	// Pinned has the version of each program that must have one.
	Pinned map[string]string `json:"pinned,omitempty"`
}

// ProgramLink is the name of the link to one version of a program, or to its Latest.
func ProgramLink(name, version string) string { return name + "@" + version }

// FetchEvent is one line of JSON in the gateway's answer. The last is FetchDone or FetchFailed.
type FetchEvent struct {
	Kind FetchKind `json:"kind"`
	Text string    `json:"text,omitempty"`
}

// FetchKind says what a FetchEvent tells.
type FetchKind string

// The kinds of FetchEvent.
const (
	FetchDetail  FetchKind = "detail" // replaced by the next event
	FetchStep    FetchKind = "step"
	FetchWarning FetchKind = "warning"
	FetchDone    FetchKind = "done"
	FetchFailed  FetchKind = "failed"
)

// NeedsNode reports whether a program that begins with these bytes is a script for whatever Node is on the PATH.
// options are those that its first line gives to Node.
func NeedsNode(start string) (options []string, needs bool) {
	line, _, _ := strings.Cut(start, "\n")
	line, isScript := strings.CutPrefix(line, "#!")
	words := slices.DeleteFunc(strings.Fields(line), func(word string) bool { return word == "-S" })
	if !isScript || len(words) < 2 || path.Base(words[0]) != "env" || words[1] != Node {
		return nil, false
	}
	return words[2:], true
}
