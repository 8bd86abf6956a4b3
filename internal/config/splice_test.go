package config

import (
	"os"
	"strings"
	"testing"
)

const laidOut = `---
# The shop.

image:   'shop:1'      # pinned
env: { A: 1,   B: 2 }

network:
    # why
    mode: none         # for now
    allow:
    - a.example   # first
    - B.example
    # - off.example

setup:
    - |
      make
      # part of the script

# The end.
`

func TestAnEditChangesOnlyItsOwnLines(t *testing.T) {
	for command, change := range map[string][2]string{
		"set image shop:2":            {"image:   'shop:1'      # pinned", "image: shop:2      # pinned"},
		"set network.mode limited":    {"mode: none ", "mode: limited "},
		"set env.C 3":                 {"{ A: 1,   B: 2 }", `{A: 1, B: 2, C: "3"}`},
		"set resources.cpus 2":        {"script\n", "script\nresources:\n    cpus: 2\n"},
		"add network.allow c.example": {"B.example\n", "B.example\n    - c.example\n"},
		"add network.deny c.example":  {"B.example\n", "B.example\n    deny:\n        - c.example\n"},
		"add setup true":              {"script\n", "script\n    - \"true\"\n"},

		"unset image":                   {"image:   'shop:1'      # pinned\n", ""},
		"unset env.A":                   {"{ A: 1,   B: 2 }", "{B: 2}"},
		"unset env":                     {"env: { A: 1,   B: 2 }\n", ""},
		"unset network.mode":            {"    mode: none         # for now\n", ""},
		"unset network.allow b.example": {"    - B.example\n", ""},
		"unset network.allow":           {"    allow:\n    - a.example   # first\n    - B.example\n", ""},
		"unset network.deny":            {},
		"unset network.allow c.example": {},
		"unset services.db.image":       {},
	} {
		for _, saved := range []func(string) string{
			func(text string) string { return text },
			func(text string) string { return byteOrderMark + strings.ReplaceAll(text, "\n", "\r\n") },
		} {
			editor := newEditor(t)
			editor.Project = true
			write(t, editor.Path, saved(laidOut))
			same(t, runEdit(t, editor, command), change[0] != "")
			same(t, read(t, editor.Path), saved(strings.Replace(laidOut, change[0], change[1], 1)))
		}
	}
}

func runEdit(t *testing.T, editor Editor, command string) (changed bool) {
	t.Helper()
	var err error
	switch words := strings.Fields(command); {
	case words[0] == "set":
		changed, err = true, editor.Set(t.Context(), words[1], words[2])
	case words[0] == "add":
		changed, err = true, editor.Add(t.Context(), words[1], words[2])
	case len(words) == 2:
		changed, err = editor.Unset(t.Context(), words[1])
	default:
		changed, err = editor.Remove(t.Context(), words[1], words[2])
	}
	must(t, err)
	return changed
}

func TestUnsetLeavesNoEmptyName(t *testing.T) {
	for _, c := range [][3]string{
		{"network:\n  # why\n  allow: [a.example]", "unset network.allow a.example", "  # why\n"},
		{"services:\n  a:\n    cpus: 1\n    dns: [x]\n", "unset services.a.dns x", "services:\n  a:\n    cpus: 1\n"},
		{"services:\n  db: {image: x}\nimage: y\n", "unset services.db", "image: y\n"},
		{"env:\n  a: 1\n  a.b: 2\n", "unset env.a", "env:\n  a.b: 2\n"},
		{"{image: x, workdir: y}", "unset image", "{workdir: y}\n"},
	} {
		editor := newEditor(t)
		write(t, editor.Path, c[0])
		runEdit(t, editor, c[1])
		same(t, read(t, editor.Path), c[2])
	}
}

func TestRefusedProjectEditsChangeNothing(t *testing.T) {
	const old = "x-n: &n {mode: none}\nnetwork: {<<: *n}\n"
	editor := newEditor(t)
	editor.Project = true
	write(t, editor.Path, old)
	expect(t, editor.Set(t.Context(), "trash.keep", "1d"), "leave out --project")
	_, err := editor.Unset(t.Context(), "network.mode")
	expect(t, err, "anchor")
	_, err = editor.Unset(t.Context(), "network.mod")
	expect(t, err, "did you mean network.mode?")
	link := Editor{Home: editor.Home, Path: t.TempDir() + "/" + ProjectFile, Project: true}
	must(t, os.Symlink(editor.Path, link.Path))
	expect(t, link.Set(t.Context(), "image", "x"), "not a plain file")
	same(t, read(t, editor.Path), old)
}
