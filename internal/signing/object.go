package signing

import (
	"bytes"
	"regexp"
	"strings"
	"sync"

	"foundry/internal/fault"
)

// object is what a commit or a tag says of itself, before it has a signature.
type object struct {
	// what describes it for the audit log.
	what string
	// signer is its committer or tagger, as NAME <EMAIL>.
	signer string
	// follows is a commit's first parent, or a tag's commit.
	follows string
	// names has the type of every object that it refers to, by its id.
	names map[string]string
}

// An ssh signature in git's namespace is also good for a push certificate, and a GPG signature for any file. So only
// the headers that git itself writes are taken, in git's order.
const (
	idPattern     = `(?:[0-9a-f]{40}|[0-9a-f]{64})`
	personPattern = `([^<>\n]* <[^<>\n]*>) \d+ [+-]\d{4}\n`
	commitPattern = `^tree (` + idPattern + `)\n((?:parent ` + idPattern + `\n)*)` +
		`author [^\n]*\ncommitter ` + personPattern + `(?:(?:encoding|mergetag|change-id) [^\n]*\n(?: [^\n]*\n)*)*\n`
	tagPattern = `^object (` + idPattern + `)\ntype commit\ntag ([^\x00-\x20]+)\ntagger ` + personPattern + `\n`
)

var (
	commitHeaders = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(commitPattern) })
	tagHeaders    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(tagPattern) })
)

func refuse(format string, args ...any) error { return fault.New(fault.Refused, format, args...) }

func parseObject(payload []byte) (object, error) {
	text := string(payload)
	commit, tag := commitHeaders().FindStringSubmatch(text), tagHeaders().FindStringSubmatch(text)
	switch {
	case bytes.IndexByte(payload, 0) >= 0, commit == nil && tag == nil:
		return object{}, refuse("only a commit, or a tag of a commit, can be signed")
	case tag != nil:
		names := map[string]string{tag[1]: "commit"}
		return object{"tag " + tag[2] + " of " + tag[1], tag[3], tag[1], names}, nil
	}
	parents := strings.Fields(strings.ReplaceAll(commit[2], "parent ", ""))
	if len(parents) == 0 {
		return object{}, refuse("a commit with no parent is no part of this repository's history; use --no-gpg-sign")
	}
	names := map[string]string{commit[1]: "tree"}
	for _, parent := range parents {
		names[parent] = "commit"
	}
	return object{"commit of tree " + commit[1] + " after " + parents[0], commit[3], parents[0], names}, nil
}

// Person writes a name and an email as git does in an object.
func Person(name, email string) string { return withoutCrud(name) + " <" + withoutCrud(email) + ">" }

// isPerson reports whether signer is that person. Gits differ in the punctuation that they trim.
func isPerson(signer, person string) bool {
	name, email, _ := strings.Cut(signer, " <")
	return Person(name, email) == person
}

func withoutCrud(text string) string {
	text = strings.TrimFunc(text, func(c rune) bool { return c <= ' ' || strings.ContainsRune(`.,:;<>"\'`, c) })
	return strings.NewReplacer("<", "", ">", "", "\n", "").Replace(text)
}
