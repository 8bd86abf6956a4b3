package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/worktree"
)

// normalizeCopies undoes, in files that were copied from the user's checkout, what only that checkout's
// settings hide from git: CRLF under core.autocrlf, and modes under core.fileMode. Every line, or
// every mode, would otherwise count as changed. No command may have run in the sandbox yet.
func normalizeCopies(ctx context.Context, c worktree.Checkout, base *git.Tree, names []string) error {
	user := c.Mirror.Source.Git()
	autocrlf, err := user.Output(ctx, "config", "--type=bool-or-str", "--default=false", "core.autocrlf")
	if err != nil {
		return err
	}
	fileMode, err := user.Output(ctx, "config", "--type=bool", "--default=true", "core.fileMode")
	if err != nil {
		return err
	}
	return safefs.In(c.Dir(), func(root *safefs.Root) error {
		var crlf []string
		for _, name := range names {
			info, err := root.Lstat(name)
			if err := errors.Join(err, context.Cause(ctx)); err != nil {
				return err
			}
			if !info.Mode().IsRegular() {
				continue
			}
			if fileMode == "false" {
				mode := fs.FileMode(0o644)
				if base.Entries[name].FileMode() == 0o755 {
					mode = 0o755
				}
				if err := root.Chmod(name, mode&^snapshot.Umask(info.Mode())); err != nil {
					return err
				}
			}
			if found, err := startsAsCRLFText(root, name); err != nil {
				return err
			} else if found {
				crlf = append(crlf, name)
			}
		}
		const mostPerCall = 200
		for some := range slices.Chunk(crlf, mostPerCall) {
			converted, err := storedWithLF(ctx, c, some, autocrlf != "false")
			for _, name := range converted {
				err = errors.Join(err, rewriteWithLF(root, name))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// startsAsCRLFText reports whether a CRLF comes before any NUL. Git then has to be asked about few files.
func startsAsCRLFText(root *safefs.Root, name string) (found bool, err error) {
	file, err := root.Open(name)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	for content, last := bufio.NewReader(file), byte(0); ; {
		next, err := content.ReadByte()
		if err != nil || next == 0 || last == '\r' && next == '\n' {
			return next == '\n', fault.OnlyIf(!errors.Is(err, io.EOF), err)
		}
		last = next
	}
}

// storedWithLF returns those of names that the user's git would store with LF, and the sandbox's would check out so.
func storedWithLF(ctx context.Context, c worktree.Checkout, names []string, autocrlf bool) ([]string, error) {
	var converted []string
	user := c.Mirror.Source.Git().WithEnv("GIT_LITERAL_PATHSPECS=1")
	list := []string{"ls-files", "-z", "--eol", "--cached", "--others", "--"}
	endings, err := user.Output(ctx, append(list, names...)...)
	if err != nil {
		return nil, err
	}
	attributes, err := c.HostGit().Output(ctx, append([]string{"check-attr", "-z", "eol", "--"}, names...)...)
	if err != nil {
		return nil, err
	}
	keepsCRLF := map[string]bool{}
	for answer := range slices.Chunk(strings.Split(attributes, "\x00"), 3) {
		keepsCRLF[answer[0]] = answer[len(answer)-1] == "crlf"
	}
	for _, entry := range git.Fields(endings) {
		facts, name, _ := strings.Cut(entry, "\t")
		if convertsToLF(strings.Fields(facts), autocrlf) && !keepsCRLF[name] && slices.Contains(names, name) {
			converted = append(converted, name)
		}
	}
	return slices.Compact(converted), nil
}

// convertsToLF takes what `git ls-files --eol` prints about a file.
func convertsToLF(facts []string, autocrlf bool) bool {
	has := func(fact string) bool { return slices.Contains(facts, fact) }
	if has("attr/text=auto") || autocrlf && has("attr/") {
		return !has("w/-text") && !has("i/crlf") && !has("i/mixed")
	}
	return has("attr/text")
}

func rewriteWithLF(root *safefs.Root, name string) (err error) {
	old, err := root.Open(name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, old.Close()) }()
	info, err := old.Stat()
	if err != nil {
		return err
	}
	return git.Connect(
		func(to io.Writer) error { return copyWithLF(to, old) },
		func(content io.Reader) error { return root.Write(name, content, info.Mode().Perm()) })
}

func copyWithLF(to io.Writer, from io.Reader) error {
	chunks := bufio.NewScanner(from)
	chunks.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		// A last CR waits for what follows it.
		if !atEOF {
			data = bytes.TrimSuffix(data, []byte("\r"))
		}
		if len(data) == 0 {
			return 0, nil, nil
		}
		return len(data), bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), nil
	})
	for chunks.Scan() {
		if _, err := to.Write(chunks.Bytes()); err != nil {
			return err
		}
	}
	return chunks.Err()
}
