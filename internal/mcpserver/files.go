package mcpserver

import (
	"context"
	"encoding/base64"
	"errors"
	"strings"
	"time"
	"unicode/utf8"

	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/hostpath"
	"foundry/internal/record"
	"foundry/internal/redact"
	"foundry/internal/run"
	"foundry/internal/sandbox"
)

const (
	maxFile     = 1 << 20
	fileTimeout = time.Minute
)

type readInput struct {
	inSandbox
	Path string `json:"path" jsonschema:"from the top of the workspace"`
}

func (in readInput) describe() (string, []string) { return in.Sandbox, []string{in.Path} }

type fileContent struct {
	Content string `json:"content"`
	Base64  bool   `json:"base64,omitempty" jsonschema:"whether content is base64, as for a file that isn't UTF-8"`
}

type writeInput struct {
	readInput
	fileContent
}

type writeOutput struct {
	Bytes int `json:"bytes"`
}

func (s *server) readFile(ctx context.Context, box *record.Sandbox, in readInput) (fileContent, error) {
	text, err := readText(ctx, box, in.Path)
	if err != nil {
		return fileContent{}, err
	}
	text, err = s.redacted(box, text)
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return fileContent{base64.StdEncoding.EncodeToString([]byte(text)), true}, err
	}
	return fileContent{Content: text}, err
}

func readText(ctx context.Context, box *record.Sandbox, name string) (string, error) {
	var data []byte
	err := onFile(ctx, box, name, func(ctx context.Context, client *guest.Client, path string) (err error) {
		data, err = client.ReadFile(ctx, path, hostpath.Workspace, maxFile+1)
		return err
	})
	if len(data) > maxFile {
		return "", errTooLarge(name)
	}
	return string(data), err
}

func (s *server) writeFile(ctx context.Context, box *record.Sandbox, in writeInput) (writeOutput, error) {
	if in.Base64 {
		data, err := base64.StdEncoding.DecodeString(in.Content)
		if err != nil {
			return writeOutput{}, fault.New(fault.Usage, "the content is not base64: %w", err)
		}
		in.Content = string(data)
	}
	if len(in.Content) > maxFile {
		return writeOutput{}, errTooLarge(in.Path)
	}
	if err := sandbox.EnsureRunning(ctx, box); err != nil {
		return writeOutput{}, err
	}
	if err := s.checkKeysStay(ctx, box, in); err != nil {
		return writeOutput{}, err
	}
	restored, err := redact.Restore(box.Path(), []string{in.Content})
	if err != nil {
		return writeOutput{}, err
	}
	err = onFile(ctx, box, in.Path, func(ctx context.Context, client *guest.Client, path string) error {
		return client.WriteFile(ctx, path, hostpath.Workspace, []byte(restored[0]))
	})
	return writeOutput{len(restored[0])}, err
}

// checkKeysStay refuses to replace a key with its own token, as a client would that edits what it has read.
func (s *server) checkKeysStay(ctx context.Context, box *record.Sandbox, in writeInput) error {
	tokens := redact.KeyTokens(in.Content)
	if len(tokens) == 0 {
		return nil
	}
	old, err := readText(ctx, box, in.Path)
	if fault.CodeOf(err) == fault.NotFound {
		return nil
	} else if err != nil {
		return err
	}
	shown, err := s.redacted(box, old)
	for _, token := range tokens {
		if strings.Count(shown, token) > strings.Count(old, token) {
			return fault.New(fault.Refused, "%s would lose the key that %s stands for, as a key is never turned back",
				in.Path, token).
				Hint("change the other lines with exec")
		}
	}
	return err
}

func errTooLarge(name string) error {
	return fault.New(fault.Usage, "%s is larger than 1 MiB", name).Hint("work on a part of it with exec")
}

// onFile gives use a guest and the path that name stands for there. It starts no sandbox.
func onFile(
	ctx context.Context, box *record.Sandbox, name string, use func(context.Context, *guest.Client, string) error,
) error {
	if name == "" || strings.ContainsRune(name, 0) {
		return fault.New(fault.Usage, "%q is not a path", name)
	}
	file, err := run.InWorkspace(name)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, fileTimeout)
	defer cancel()
	client := sandbox.FilesGuest(box)
	switch err = use(ctx, client, file); {
	case errors.Is(err, guest.ErrOutside):
		err = fault.New(fault.Refused, "%s doesn't lead to a place in the workspace", name)
	case errors.Is(err, guest.ErrNotFound) && box.Stopped:
		err = fault.New(fault.NotFound, "there is no file %s", name).
			Hint("the sandbox is stopped, so what is mounted in its workspace can't be read")
	case errors.Is(err, guest.ErrNotFound):
		err = fault.New(fault.NotFound, "there is no file %s", name)
	case errors.Is(err, guest.ErrNotRegular):
		err = fault.New(fault.Usage, "%s is not a regular file", name)
	}
	return errors.Join(err, client.Close())
}
