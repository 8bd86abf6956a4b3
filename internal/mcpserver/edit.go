package mcpserver

import (
	"context"
	"encoding/base64"
	"strings"
	"sync"

	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/hostpath"
	"foundry/internal/record"
	"foundry/internal/redact"
	"foundry/internal/sandbox"
)

type writeInput struct {
	pathInput
	fileContent
}

type writeOutput struct {
	Bytes int `json:"bytes"`
}

func (t *fileTools) write(ctx context.Context, box *record.Sandbox, in writeInput) (writeOutput, error) {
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
	restored, err := redact.Restore(box.Path(), []string{in.Content})
	if err != nil {
		return writeOutput{}, err
	}
	err = t.change(ctx, box, in.Path, func() (string, error) { return restored[0], t.checkKeysStay(ctx, box, in) })
	return writeOutput{len(restored[0])}, err
}

// change starts the sandbox if need be, and replaces a file with what next returns.
func (t *fileTools) change(ctx context.Context, box *record.Sandbox, name string, next func() (string, error)) error {
	if err := sandbox.EnsureRunning(ctx, box); err != nil {
		return err
	}
	lock, _ := t.changing.LoadOrStore(box.ID, &sync.Mutex{})
	lock.(*sync.Mutex).Lock()
	defer lock.(*sync.Mutex).Unlock()
	content, err := next()
	if err != nil {
		return err
	}
	return onFile(ctx, box, name, func(ctx context.Context, client *guest.Client, path string) error {
		return client.Files(hostpath.Workspace).WriteFile(ctx, path, []byte(content))
	})
}

// checkKeysStay refuses to replace a key with its own token, as a client would that edits what it has read.
func (t *fileTools) checkKeysStay(ctx context.Context, box *record.Sandbox, in writeInput) error {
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
	shown, err := t.redacted(box, old)
	for _, token := range tokens {
		if strings.Count(shown, token) > strings.Count(old, token) {
			return fault.New(fault.Refused, "%s would lose the key that %s stands for, as a key is never turned back",
				in.Path, token).
				Hint("change the other lines with exec")
		}
	}
	return err
}

type editInput struct {
	pathInput
	OldString  string `json:"old_string" jsonschema:"the exact text to replace, which the file must have just once"`
	NewString  string `json:"new_string"`
	ReplaceAll bool   `json:"replace_all,omitempty" jsonschema:"replace it wherever it stands"`
}

type editOutput struct {
	Replacements int `json:"replacements"`
}

func (t *fileTools) edit(ctx context.Context, box *record.Sandbox, in editInput) (out editOutput, err error) {
	restored, err := redact.Restore(box.Path(), []string{in.OldString, in.NewString})
	if err != nil {
		return out, err
	}
	in.OldString, in.NewString = restored[0], restored[1]
	err = t.change(ctx, box, in.Path, func() (text string, err error) {
		if text, err = readText(ctx, box, in.Path); err == nil {
			text, out.Replacements, err = in.apply(text)
		}
		return text, err
	})
	return out, err
}

// apply returns the edited text, and the number of replacements.
func (in editInput) apply(text string) (string, int, error) {
	before, after := in.OldString, in.NewString
	// A model writes plain newlines, whatever it has read.
	if lines := strings.Count(text, "\n"); lines > 0 && lines == strings.Count(text, "\r\n") {
		toCRLF := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
		before, after = toCRLF.Replace(before), toCRLF.Replace(after)
	}
	count := strings.Count(text, before)
	switch {
	case before == "":
		return "", 0, fault.New(fault.Usage, "old_string is empty").Hint("write_file makes or replaces a whole file")
	case count == 0 && len(redact.KeyTokens(before)) > 0:
		return "", 0, fault.New(fault.NotFound, "%s doesn't have old_string, as a key is never turned back", in.Path).
			Hint("leave the key's token out of it")
	case count == 0:
		return "", 0, fault.New(fault.NotFound, "%s doesn't have old_string", in.Path).
			Hint("read the file again, and copy the text with its spaces and tabs")
	case !in.ReplaceAll && strings.Index(text, before) != strings.LastIndex(text, before):
		return "", 0, fault.New(fault.Usage, "%s has old_string %d times", in.Path, max(count, 2)).
			Hint("add some of the text around it, or set replace_all")
	case len(text)+count*(len(after)-len(before)) > maxFile:
		return "", 0, fault.New(fault.Usage, "%s would be larger than 1 MiB", in.Path).Hint("change it with exec")
	}
	return strings.ReplaceAll(text, before, after), count, nil
}
