package signing

import (
	"bufio"
	"context"
	"crypto/sha1" //nolint:gosec // It is git's own hash.
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"foundry/internal/git"
)

const (
	// MaxOwnCommits is how many commits of a sandbox's own may lie between what is signed and the repository's history.
	MaxOwnCommits = 5000
	largestCommit = 1 << 20
)

// Signer signs for one sandbox.
type Signer struct {
	Key Key
	// Person is whom the sandbox commits as.
	Person string
	// Base is the commit that the sandbox began with.
	Base string
	// Inside is the sandbox's repository, which may lie. Source is the host's copy of the one that it was made from.
	Inside, Source git.Repo
}

// Sign returns the signature of a commit or tag, and says which it was. What isn't the sandbox's is a fault.Refused.
func (s Signer) Sign(ctx context.Context, payload []byte) (signature []byte, what string, err error) {
	signed, err := parseObject(payload)
	if err != nil {
		return nil, "", err
	}
	if !isPerson(signed.signer, s.Person) {
		return nil, "", refuse("the committer or tagger must be %s, and is %.200s", s.Person, signed.signer)
	}
	if err := s.checkPresent(ctx, signed.names); err != nil {
		return nil, "", err
	}
	if err := s.checkHistory(ctx, signed.follows); err != nil {
		return nil, "", err
	}
	signature, err = s.Key.sign(ctx, payload)
	return signature, signed.what, err
}

// present lists those of ids that repo has, each as its id and type.
func present(ctx context.Context, repo git.Repo, ids []string) ([]string, error) {
	asked := strings.NewReader(strings.Join(ids, "\n") + "\n")
	found, err := repo.OutputWith(ctx, asked, "cat-file", "--buffer", "--batch-check=%(objectname) %(objecttype)")
	isMissing := func(line string) bool { return strings.HasSuffix(line, " missing") }
	return slices.DeleteFunc(strings.Split(found, "\n"), isMissing), err
}

func (s Signer) checkPresent(ctx context.Context, types map[string]string) error {
	ids := slices.Sorted(maps.Keys(types))
	found, err := present(ctx, s.Inside, ids)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if !slices.Contains(found, id+" "+types[id]) {
			return refuse("this sandbox's repository has no %s %.10s", types[id], id)
		}
	}
	return nil
}

// checkHistory makes sure that the first parents of commit lead into the source's history. A sandbox can put any
// project's commits in its repository, so that it has one shows little.
func (s Signer) checkHistory(ctx context.Context, commit string) error {
	own, err := s.Inside.Output(ctx, "rev-list", "--first-parent", fmt.Sprint("--max-count=", MaxOwnCommits),
		"--ignore-missing", commit, "^"+s.Base, "--")
	line := []string{commit}
	if err == nil && own != "" {
		err = s.Inside.Read(ctx, strings.NewReader(own+"\n"), func(commits io.Reader) (err error) {
			line, err = firstParents(commit, commits)
			return err
		}, "cat-file", "--buffer", "--batch")
	}
	if err != nil || slices.Contains(line, s.Base) {
		return err
	}
	if shared, err := present(ctx, s.Source, line); err != nil || len(shared) > 0 {
		return err
	}
	return refuse("%.10s doesn't descend from the history of this sandbox's repository; use --no-gpg-sign", commit)
}

// firstParents returns commit and its first parents, from the output of `git cat-file --batch` for them. It believes
// nothing but each one's hash.
func firstParents(commit string, batch io.Reader) ([]string, error) {
	line, replies := []string{commit}, bufio.NewReader(io.LimitReader(batch, 64<<20))
	for len(line) <= MaxOwnCommits {
		header, err := replies.ReadSlice('\n')
		if err == io.EOF && len(header) == 0 {
			break
		}
		var size int
		if _, err := fmt.Sscanf(string(header), commit+" commit %d\n", &size); err != nil || size < 0 ||
			size > largestCommit {
			return nil, refuse("the sandbox's git didn't show commit %.10s", commit)
		}
		content := make([]byte, size+1)
		if _, err := io.ReadFull(replies, content); err != nil || commitID(commit, content[:size]) != commit {
			return nil, refuse("the sandbox's git showed something else for commit %.10s", commit)
		}
		_, rest, _ := strings.Cut(string(content), "\n")
		parent, hasParent := strings.CutPrefix(rest, "parent ")
		if commit, _, _ = strings.Cut(parent, "\n"); !hasParent || !git.IsObjectID(commit) {
			break
		}
		line = append(line, commit)
	}
	return line, nil
}

// commitID hashes content with the function that made the id like.
func commitID(like string, content []byte) string {
	hash := sha256.New()
	if git.FormatOf(like) == "sha1" {
		hash = sha1.New() //nolint:gosec // It is git's own hash.
	}
	fmt.Fprintf(hash, "commit %d\x00%s", len(content), content)
	return hex.EncodeToString(hash.Sum(nil))
}
