package mcpserver

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"math"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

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
	maxEntries  = 1000
	fileTimeout = time.Minute
)

// fileTools are the tools for a workspace's files, which they reach through the guest alone.
type fileTools struct {
	*server
	// changing has a mutex for each sandbox's id, so that edits that are sent side by side don't undo each other.
	changing sync.Map
}

func (t *fileTools) add(life context.Context) {
	addTool(life, t.server, &mcp.Tool{
		Name: "read_file", Description: "Read a file in a sandbox's workspace, or some of its lines, up to 1 MiB.",
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
	}, t.read)
	addTool(life, t.server, &mcp.Tool{
		Name: "list_files", Description: "List a folder of a sandbox's workspace, up to 1000 entries.",
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
	}, t.list)
	addTool(life, t.server, &mcp.Tool{
		Name:        "write_file",
		Description: "Create or replace a file of up to 1 MiB in a sandbox's workspace. Missing folders are made.",
		Annotations: &mcp.ToolAnnotations{IdempotentHint: true},
	}, t.write)
	addTool(life, t.server, &mcp.Tool{
		Name: "edit_file",
		Description: "Replace an exact text in a file of up to 1 MiB in a sandbox's workspace. " +
			"It changes nothing unless the text stands there just once, or you set replace_all.",
	}, t.edit)
}

type pathInput struct {
	inSandbox
	Path string `json:"path" jsonschema:"from the top of the workspace"`
}

func (in pathInput) describe() (string, []string) { return in.Sandbox, []string{in.Path} }

type readInput struct {
	pathInput
	StartLine uint32 `json:"start_line,omitempty" jsonschema:"the first line to read, counting from 1"`
	EndLine   uint32 `json:"end_line,omitempty" jsonschema:"the last line to read; the file's last by default"`
}

type fileContent struct {
	Content string `json:"content"`
	Base64  bool   `json:"base64,omitempty" jsonschema:"whether content is base64, as for a file that isn't UTF-8"`
}

type readOutput struct {
	fileContent
	TotalLines int64 `json:"total_lines" jsonschema:"how many lines the whole file has"`
}

type listFilesInput struct {
	inSandbox
	Path string `json:"path,omitempty" jsonschema:"a folder, from the top of the workspace; the top by default"`
}

func (in listFilesInput) describe() (string, []string) {
	return in.Sandbox, []string{cmp.Or(in.Path, ".")}
}

func (t *fileTools) read(ctx context.Context, box *record.Sandbox, in readInput) (out readOutput, err error) {
	first, last := int64(cmp.Or(in.StartLine, 1)), int64(cmp.Or(in.EndLine, math.MaxUint32))
	if last < first {
		return out, fault.New(fault.Usage, "end_line lies before start_line")
	}
	var lines guest.Lines
	err = onFile(ctx, box, in.Path, func(ctx context.Context, client *guest.Client, path string) (err error) {
		lines, err = client.Files(hostpath.Workspace).ReadLines(ctx, path, first, last, maxFile)
		return err
	})
	if errors.Is(err, guest.ErrTooLarge) {
		return out, fault.New(fault.Usage, "that part of %s is larger than 1 MiB", in.Path).
			Hint("ask for fewer lines with start_line and end_line, or past %d MiB use exec", guest.LargestScanned>>20)
	} else if err != nil {
		return out, err
	}
	out.TotalLines = lines.Total
	out.Content, err = t.redacted(box, string(lines.Content))
	if !utf8.ValidString(out.Content) || strings.ContainsRune(out.Content, 0) {
		out.fileContent = fileContent{base64.StdEncoding.EncodeToString([]byte(out.Content)), true}
	}
	return out, err
}

func (t *fileTools) list(ctx context.Context, box *record.Sandbox, in listFilesInput) (out guest.Listing, err error) {
	name := cmp.Or(in.Path, ".")
	err = onFile(ctx, box, name, func(ctx context.Context, client *guest.Client, path string) (err error) {
		out, err = client.Files(hostpath.Workspace).List(ctx, path, maxEntries)
		return err
	})
	if errors.Is(err, guest.ErrTooLarge) {
		return out, fault.New(fault.Usage, "%s has too many entries", name).Hint("look at it with exec")
	}
	out.Entries = append([]guest.ListEntry{}, out.Entries...)
	var names []*string
	for i := range out.Entries {
		names = append(names, &out.Entries[i].Name)
	}
	err = cmp.Or(err, t.redactEach(box, names...))
	return out, err
}

func readText(ctx context.Context, box *record.Sandbox, name string) (string, error) {
	var data []byte
	err := onFile(ctx, box, name, func(ctx context.Context, client *guest.Client, path string) (err error) {
		data, err = client.Files(hostpath.Workspace).ReadFile(ctx, path, maxFile+1)
		return err
	})
	if len(data) > maxFile {
		return "", errTooLarge(name)
	}
	return string(data), err
}

func errTooLarge(name string) error {
	return fault.New(fault.Usage, "%s is larger than 1 MiB", name).Hint("work on a part of it with exec")
}

// inWorkspace also takes a name as redaction has shown it.
func inWorkspace(box *record.Sandbox, name string) (string, error) {
	restored, err := redact.Restore(box.Path(), []string{name})
	if err != nil {
		return "", err
	}
	return run.InWorkspace(restored[0])
}

// onFile gives use a guest and the path that name stands for there. It starts no sandbox.
func onFile(
	ctx context.Context, box *record.Sandbox, name string, use func(context.Context, *guest.Client, string) error,
) error {
	if name == "" || strings.ContainsRune(name, 0) {
		return fault.New(fault.Usage, "%q is not a path", name)
	}
	file, err := inWorkspace(box, name)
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
	case errors.Is(err, guest.ErrNotFolder):
		err = fault.New(fault.Usage, "%s is not a folder", name)
	}
	return errors.Join(err, client.Close())
}
