// Package imagebuild makes the build contexts of a project's own images. It reads files only through a
// fileset.Set, and talks to no engine.
package imagebuild

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"foundry/internal/backend"
	"foundry/internal/parse"
	"foundry/internal/project/fileset"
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
	sum := sha256.Sum256(p.Tar)
	return digest(p.Target, p.Args, sum[:])
}

func digest(target string, args map[string]string, tarSum []byte) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %x", target, args, tarSum))
	return hex.EncodeToString(sum[:])
}

// Digest is that of what Pack returns. It holds no context in memory, since it comes before trust.
func (r Recipe) Digest(ctx context.Context, set fileset.Set) (string, error) {
	hash := sha256.New()
	err := r.write(ctx, set, hash)
	return digest(r.Target, r.Args, hash.Sum(nil)), err
}

// Pack makes the context. It holds only the files that the Dockerfile copies,
// so a commit that changes none of them keeps both the image and the trust in it.
func (r Recipe) Pack(ctx context.Context, set fileset.Set) (Packed, error) {
	var out bytes.Buffer
	err := r.write(ctx, set, &out)
	return Packed{Tar: out.Bytes(), Target: r.Target, Args: r.Args}, err
}

func (r Recipe) dockerfile(ctx context.Context, set fileset.Set) ([]byte, error) {
	if r.Inline != "" {
		return []byte(r.Inline), nil
	}
	text, err := fileset.ReadFile(ctx, set, r.Dockerfile)
	// Bytes that aren't UTF-8 pass, as they do with Docker.
	return parse.Decode(text), err
}

func (r Recipe) write(ctx context.Context, set fileset.Set, out io.Writer) error {
	dockerfile, err := r.dockerfile(ctx, set)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(out)
	if err := r.addFiles(ctx, archive, set, dockerfile); err != nil {
		return fmt.Errorf("read the build context %s: %w", r.Context, err)
	}
	return errors.Join(addText(archive, DockerfileName, string(dockerfile)), archive.Close())
}

func (r Recipe) addFiles(ctx context.Context, archive *tar.Writer, set fileset.Set, dockerfile []byte) error {
	prefix := strings.TrimPrefix(r.Context+"/", "./")
	copied, err := parse.Run(ctx, func(ctx context.Context) ([]string, error) {
		return r.choose(ctx, set, prefix, copiedPatterns(dockerfile))
	})
	if err != nil {
		return err
	}
	return fileset.Stream(ctx, set, copied, func(file fileset.File) error {
		file.Name = strings.TrimPrefix(file.Name, prefix)
		return add(archive, file)
	})
}

// choose lists the files that sources cover, and that .dockerignore leaves.
func (r Recipe) choose(ctx context.Context, set fileset.Set, prefix string, sources []string) ([]string, error) {
	if len(sources) == 0 {
		return nil, nil
	}
	// As with BuildKit, a Dockerfile's own file takes the place of the context's.
	text, err := []byte(nil), fs.ErrNotExist
	if r.Inline == "" {
		text, err = fileset.ReadFile(ctx, set, r.Dockerfile+".dockerignore")
	}
	if errors.Is(err, fs.ErrNotExist) {
		text, err = fileset.ReadFile(ctx, set, prefix+".dockerignore")
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	patterns, err := ignorefile.ReadAll(bytes.NewReader(parse.Decode(text)))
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
	var copied []string
	for _, name := range names {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		inner := strings.TrimPrefix(name, prefix)
		if !slices.ContainsFunc(sources, func(source string) bool { return matchesOrHolds(source, inner) }) {
			continue
		}
		if skip, err := ignored.MatchesOrParentMatches(inner); err != nil {
			return nil, fmt.Errorf(".dockerignore: %w", err)
		} else if !skip {
			copied = append(copied, name)
		}
	}
	return copied, nil
}

func addText(archive *tar.Writer, name, text string) error {
	return add(archive, fileset.File{Name: name, Mode: 0o644, Size: int64(len(text)), Content: strings.NewReader(text)})
}

func add(archive *tar.Writer, file fileset.File) error {
	header := &tar.Header{Name: file.Name, Mode: int64(file.Mode.Perm()), Size: file.Size}
	if !file.Mode.IsRegular() {
		target, err := file.Target()
		if err != nil {
			return err
		}
		header.Typeflag, header.Linkname, header.Size = tar.TypeSymlink, target, 0
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.CopyN(archive, file.Content, header.Size)
	return err
}

// Tag returns the name of the image that is built from the context with that digest.
func Tag(digest string) string { return backend.ImageRepository + ":project-" + digest[:32] }

// TagFor is Tag for a platform, which may be "".
func TagFor(digest, platform string) string {
	return strings.TrimSuffix(Tag(digest)+"-"+strings.ReplaceAll(platform, "/", "-"), "-")
}
