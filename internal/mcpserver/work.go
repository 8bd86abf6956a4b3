package mcpserver

import (
	"context"
	"regexp"
	"strings"

	"foundry/internal/hostpath"
	"foundry/internal/record"
	"foundry/internal/review"
	"foundry/internal/sandbox"
	"foundry/worktree/diff"
)

// maxPatchTail is how much of the end of a patch that was cut is kept.
const maxPatchTail = 16 << 10

type diffInput struct {
	inSandbox
	Path string `json:"path,omitempty" jsonschema:"only this file or folder, from the top of the workspace"`
}

type diffOutput struct {
	Files     []diff.FileChange `json:"files"`
	Patch     string            `json:"patch" jsonschema:"the committed changes, then the uncommitted ones"`
	Truncated bool              `json:"truncated"`
	Warnings  []string          `json:"warnings,omitempty"`

	PatchBytes int    `json:"patch_bytes" jsonschema:"the size of the whole patch"`
	PatchTail  string `json:"patch_tail,omitempty" jsonschema:"the end of a patch that was cut"`
}

type checkpointInput struct {
	inSandbox
	Label string `json:"label,omitempty" jsonschema:"a short name; a number by default"`
}

type checkpointOutput struct {
	Label string `json:"label" jsonschema:"what rewind takes"`
}

type updateInput struct {
	inSandbox
	Merge bool `json:"merge,omitempty" jsonschema:"make a merge commit, in place of a rebase"`
}

type rewindInput struct {
	inSandbox
	Label string `json:"label,omitempty" jsonschema:"a checkpoint's label; the newest that was taken by default"`
}

func (in rewindInput) describe() (string, []string) { return in.Sandbox, strings.Fields(in.Label) }

type rewindOutput struct {
	Label string `json:"label"`
	Undo  string `json:"undo" jsonschema:"the checkpoint with what the sandbox had just before"`
}

func (s *server) diff(ctx context.Context, box *record.Sandbox, in diffInput) (diffOutput, error) {
	inside, err := inWorkspace(box, in.Path)
	if err != nil {
		return diffOutput{}, err
	}
	var paths []string
	if below, ok := strings.CutPrefix(inside, hostpath.Workspace+"/"); ok {
		paths = []string{below}
	}
	review, err := review.Diff(ctx, box, diff.TextPatch, paths...)
	if err != nil {
		return diffOutput{}, err
	}
	out := diffOutput{Files: append([]diff.FileChange{}, review.Files...), Warnings: review.Warnings}
	patch := review.Committed.Patch + review.Uncommitted.Patch
	out.PatchBytes, out.Truncated = len(patch), len(patch) > maxOutput
	// Both cuts fall between lines, so that none splits a value that is to be redacted.
	if out.Truncated {
		cut := strings.LastIndexByte(patch[:maxOutput], '\n') + 1
		_, out.PatchTail, _ = strings.Cut(patch[max(cut-1, len(patch)-maxPatchTail):], "\n")
		patch = patch[:cut]
	}
	for _, risk := range review.Risks {
		box.Host.Report.Warn("%s could run on the user's machine or in CI: %s", risk.Path, risk.Reason)
	}
	if out.Patch = patch; s.Redact {
		out.Patch, out.PatchTail = withoutHeadings(out.Patch), withoutHeadings(out.PatchTail)
	}
	texts := []*string{&out.Patch, &out.PatchTail}
	for i := range out.Files {
		texts = append(texts, &out.Files[i].Path, &out.Files[i].From)
	}
	for i := range out.Warnings {
		texts = append(texts, &out.Warnings[i])
	}
	err = s.redactEach(box, texts...)
	return out, err
}

// withoutHeadings drops the line that git quotes after a hunk's numbers. It cuts that short, maybe within a value.
func withoutHeadings(patch string) string {
	return regexp.MustCompile(`(?m)^(@@ [-+, \d]+ @@).+$`).ReplaceAllString(patch, "$1")
}

func checkpoint(ctx context.Context, box *record.Sandbox, in checkpointInput) (checkpointOutput, error) {
	taken, err := sandbox.TakeCheckpoint(ctx, box, in.Label)
	return checkpointOutput{taken.Label}, err
}

func rewind(ctx context.Context, box *record.Sandbox, in rewindInput) (rewindOutput, error) {
	rewound, err := sandbox.Rewind(ctx, box, in.Label)
	return rewindOutput{rewound.To.Label, rewound.Undo.Label}, err
}

func (s *server) update(ctx context.Context, box *record.Sandbox, in updateInput) (review.UpdateResult, error) {
	result, err := review.Update(ctx, box, review.UpdateOptions{Merge: in.Merge})
	for i := 0; err == nil && i < len(result.Warnings); i++ {
		result.Warnings[i], err = s.redacted(box, result.Warnings[i])
	}
	return result, err
}
