package push

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"foundry/internal/git"
)

// The limits of what one push may bring for inspection. A small pack can describe a vast tree.
const (
	mostChanges        = 5_000_000
	mostProtectedBytes = 4 << 20 // in the names of the protected paths that it changes
	mostCommits        = 200_000
	longestPath        = 4096
)

var errTooManyChanges = errors.New("it has too many commits or changed files to check, or a path that is too long")

// edge is a commit and one to compare it with. With no parent, all its files count as changed.
type edge struct{ commit, parent string }

// changedPaths are the protected paths that differ along each edge.
type changedPaths map[edge][]string

// checkPaths finds the new commits of u that change a protected path.
func (p Policy) checkPaths(ctx context.Context, g git.Repo, u Update) ([]Violation, error) {
	const mostShown = 10
	// Refs of reviews don't count as the remote's: anybody can open one.
	out, err := g.Output(ctx, "rev-list", "--parents", "--reverse", "--max-count="+strconv.Itoa(mostCommits+1),
		u.New, "--not", "--branches", "--tags")
	if err != nil {
		return nil, err
	}
	var commits [][]string
	var edges []edge
	for line := range strings.Lines(out) {
		ids := strings.Fields(line)
		commits = append(commits, ids)
		// A commit may have any number of parents.
		if edges = append(edges, edgesOf(ids)...); len(commits) > mostCommits || len(edges) > 2*mostCommits {
			return nil, errTooManyChanges
		}
	}
	changes, err := p.protectedChanges(ctx, g, edges)
	if err != nil {
		return nil, err
	}
	var violations []Violation
	for _, ids := range commits {
		names := changes[edgesOf(ids)[0]]
		if len(ids) > 2 {
			if names, err = p.mergeChanges(ctx, g, ids, changes); err != nil {
				return nil, err
			}
		}
		for _, name := range names {
			const format = "commit %.10s changes the protected path %q"
			violations = append(violations, u.violation(RuleProtectedPath, format, ids[0], name)...)
			if len(violations) == mostShown {
				return violations, nil
			}
		}
	}
	return violations, nil
}

// edgesOf takes a commit's id, followed by those of its parents.
func edgesOf(ids []string) []edge {
	if len(ids) == 1 {
		return []edge{{commit: ids[0]}}
	}
	var edges []edge
	for _, parent := range ids[1:] {
		edges = append(edges, edge{ids[0], parent})
	}
	return edges
}

// mergeChanges returns the protected paths that a merge changes by itself: where
// it has a version that no parent has, or drops a change that a parent made.
func (p Policy) mergeChanges(ctx context.Context, g git.Repo, ids []string, changes changedPaths) ([]string, error) {
	edges := edgesOf(ids)
	if !slices.ContainsFunc(edges, func(e edge) bool { return len(changes[e]) > 0 }) {
		return nil, nil
	}
	base, err := g.Find(ctx, append([]string{"merge-base", "--octopus"}, ids[1:]...)...)
	if err != nil {
		return nil, err
	}
	var own []string
	for _, e := range edges {
		var sinceBase changedPaths
		if base != "" {
			if sinceBase, err = p.protectedChanges(ctx, g, []edge{{e.parent, base}}); err != nil {
				return nil, err
			}
		}
		for _, name := range changes[e] {
			inherited := slices.ContainsFunc(edges, func(e edge) bool { return !slices.Contains(changes[e], name) })
			if base == "" || !inherited || slices.Contains(sinceBase[edge{e.parent, base}], name) {
				own = append(own, name)
			}
		}
	}
	slices.Sort(own)
	return slices.Compact(own), nil
}

// protectedChanges lists the protected paths that differ along each edge.
func (p Policy) protectedChanges(ctx context.Context, g git.Repo, edges []edge) (changedPaths, error) {
	var input strings.Builder
	for _, e := range edges {
		input.WriteString(strings.TrimSpace(e.commit+" "+e.parent) + "\n")
	}
	changes := changedPaths{}
	var unread error
	err := g.Read(ctx, strings.NewReader(input.String()), func(out io.Reader) error {
		unread = p.readChanges(out, edges, changes)
		return unread
	}, "diff-tree", "--stdin", "--always", "--root", "-r", "--raw", "-z", "--no-renames", "--ignore-submodules=none")
	if errors.Is(unread, errTooManyChanges) {
		return nil, unread
	}
	return changes, err
}

// readChanges reads diff-tree's output: a commit's id for each edge, then ":FACTS" and a name for each change.
func (p Policy) readChanges(from io.Reader, edges []edge, changes changedPaths) error {
	out := bufio.NewReaderSize(from, longestPath+1)
	at, seen, kept := -1, 0, 0
	for {
		record, err := out.ReadString(0)
		if errors.Is(err, io.EOF) && record == "" && at == len(edges)-1 {
			return nil
		}
		if err != nil {
			return fmt.Errorf("read the list of changes: %w", err)
		}
		if !strings.HasPrefix(record, ":") || at < 0 {
			if at++; at == len(edges) || !strings.HasPrefix(record, edges[at].commit) {
				return fmt.Errorf("git diff-tree printed %q", record)
			}
			continue
		}
		terminated, err := out.ReadSlice(0)
		if errors.Is(err, bufio.ErrBufferFull) {
			return errTooManyChanges
		} else if err != nil {
			return fmt.Errorf("read the list of changes: %w", err)
		}
		if name := strings.TrimSuffix(string(terminated), "\x00"); p.protectsPath(name) {
			changes[edges[at]] = append(changes[edges[at]], name)
			kept += len(name)
		}
		if seen++; seen > mostChanges || kept > mostProtectedBytes {
			return errTooManyChanges
		}
	}
}
