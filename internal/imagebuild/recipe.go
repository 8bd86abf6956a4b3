// Package imagebuild makes the build contexts of a project's own images. It is not an API.
package imagebuild

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"foundry/internal/fileset"
	"foundry/internal/parse"
)

// Recipe says how to build an image from a file set. It is stored.
type Recipe struct {
	// Dir is the set's folder on the host, or "" for the repository's commit.
	Dir        string `json:"dir,omitempty"`
	Context    string `json:"context"`
	Dockerfile string `json:"dockerfile,omitempty"`
	// Inline is the Dockerfile's text, if it has no file.
	Inline string            `json:"inline,omitempty"`
	Target string            `json:"target,omitempty"`
	Args   map[string]string `json:"args,omitempty"`
}

// DockerfileName is where the Dockerfile lies in a packed context.
const DockerfileName = ".foundry.Dockerfile"

// Packed is all that a build is given.
type Packed struct {
	Tar    []byte
	Target string
	Args   map[string]string
}

// Digest changes with anything that the build can see.
func (p Packed) Digest() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %x", p.Target, p.Args, sha256.Sum256(p.Tar)))
	return hex.EncodeToString(sum[:])
}

// Pack makes the context. It holds only the files that the Dockerfile copies,
// so a commit that changes none of them keeps both the image and the trust in it.
func (r Recipe) Pack(ctx context.Context, set fileset.Set) (packed Packed, err error) {
	dockerfile := []byte(r.Inline)
	if r.Inline == "" {
		if dockerfile, err = readForDocker(ctx, set, r.Dockerfile); err != nil {
			return packed, err
		}
	}
	var files []fileset.File
	if sources := copied(string(dockerfile)); len(sources) > 0 {
		if files, err = r.files(ctx, set, sources); err != nil {
			return packed, fmt.Errorf("read the build context %s: %w", r.Context, err)
		}
	}
	data, err := pack(append(files, fileset.File{Name: DockerfileName, Mode: 0o644, Data: dockerfile}))
	return Packed{Tar: data, Target: r.Target, Args: r.Args}, err
}

// readForDocker takes bytes that aren't UTF-8, as Docker does, since none is changed on the way.
func readForDocker(ctx context.Context, set fileset.Set, name string) ([]byte, error) {
	data, err := fileset.ReadFile(ctx, set, name)
	if err != nil {
		return nil, err
	}
	return parse.Decode(data)
}

func (r Recipe) files(ctx context.Context, set fileset.Set, sources []string) ([]fileset.File, error) {
	prefix := strings.TrimPrefix(r.Context+"/", "./")
	wanted, err := parse.Run(ctx, func(ctx context.Context) ([]string, error) {
		return r.choose(ctx, set, prefix, sources)
	})
	if err != nil {
		return nil, err
	}
	files, err := fileset.Load(ctx, set, wanted)
	for i := range files {
		files[i].Name = strings.TrimPrefix(files[i].Name, prefix)
	}
	return files, err
}

// choose lists the files that sources cover, and that .dockerignore leaves.
func (r Recipe) choose(ctx context.Context, set fileset.Set, prefix string, sources []string) ([]string, error) {
	text, err := readForDocker(ctx, set, prefix+".dockerignore")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	patterns, err := ignorefile.ReadAll(bytes.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf(".dockerignore: %w", err)
	}
	if len(patterns) > parse.MaxPatterns {
		return nil, fmt.Errorf(".dockerignore has more than %d patterns", parse.MaxPatterns)
	}
	ignored, err := patternmatcher.New(patterns)
	if err != nil {
		return nil, fmt.Errorf(".dockerignore: %w", err)
	}
	names, err := set.Names(r.Context)
	if err != nil {
		return nil, err
	}
	var wanted []string
	for _, name := range names {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		inner := strings.TrimPrefix(name, prefix)
		if !slices.ContainsFunc(sources, func(source string) bool { return covers(source, inner) }) {
			continue
		}
		if skip, err := ignored.MatchesOrParentMatches(inner); err != nil {
			return nil, fmt.Errorf(".dockerignore: %w", err)
		} else if !skip {
			wanted = append(wanted, name)
		}
	}
	return wanted, nil
}

func pack(files []fileset.File) ([]byte, error) {
	// A buffer that doubles as it fills would take several times the context's size.
	const blocksBesideData = 4 * 512
	size := blocksBesideData
	for _, file := range files {
		size += len(file.Data) + len(file.Name) + blocksBesideData
	}
	out := bytes.NewBuffer(make([]byte, 0, size))
	archive := tar.NewWriter(out)
	for _, file := range files {
		header := &tar.Header{Name: file.Name, Mode: int64(file.Mode.Perm()), Size: int64(len(file.Data))}
		if !file.Mode.IsRegular() {
			header.Typeflag, header.Linkname, header.Size = tar.TypeSymlink, string(file.Data), 0
		}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(file.Data[:header.Size]); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return out.Bytes(), err
}
