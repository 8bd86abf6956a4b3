package agents

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// edit replaces a stretch of a shell command.
type edit struct {
	start, end uint
	text       string
}

// shell is words for a shell command. It changes only the words that name paths of the host.
func (c *command) shell(text string) (string, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return "", errors.New("it is not a valid shell command")
	}
	var edits []edit
	replace := func(word *syntax.Word, adapt func(string) (string, error)) {
		before, known := c.literal(word, c.HostHome)
		if !known || err != nil {
			return
		}
		var after string
		after, err = adapt(before)
		if inside, _ := c.literal(word, c.homeVariable()); err == nil && after != before && after != inside {
			after, err = syntax.Quote(after, syntax.LangPOSIX)
			edits = append(edits, edit{word.Pos().Offset(), word.End().Offset(), after})
		}
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CallExpr:
			for i, word := range node.Args {
				switch {
				case i == 0:
					replace(word, c.program)
				case i == 2 && node.Args[1].Lit() == "-c" && strings.HasSuffix(node.Args[0].Lit(), "sh"):
					replace(word, c.shell)
				default:
					replace(word, c.argument)
				}
			}
		case *syntax.Redirect:
			if node.Op == syntax.RdrIn {
				replace(node.Word, c.argument)
			} else if slices.Contains([]syntax.RedirOperator{syntax.RdrOut, syntax.AppOut, syntax.AppAll}, node.Op) {
				replace(node.Word, c.output)
			}
		}
		return true
	})
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Compare(b.start, a.start) })
	for _, e := range edits {
		text = text[:e.start] + e.text + text[e.end:]
	}
	return text, err
}

// literal returns a word's value for someone with that home, unless only running the command could tell.
func (c *command) literal(word *syntax.Word, home string) (value string, known bool) {
	known = true
	syntax.Walk(word, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.ParamExp:
			known = known && node.Param != nil && node.Param.Value == "HOME"
		case *syntax.CmdSubst, *syntax.ProcSubst, *syntax.ArithmExp, *syntax.ExtGlob:
			known = false
		}
		return known
	})
	if !known {
		return "", false
	}
	fields, err := expand.Fields(&expand.Config{Env: expand.ListEnviron("HOME=" + home)}, word)
	return strings.Join(fields, " "), err == nil && len(fields) == 1
}

// output is argument for a file that is written, such as a log. It begins empty, so that its folder exists.
func (c *command) output(word string) (string, error) {
	source, isPath := c.expandHome(word)
	if guest, found := c.sharedAt(source); isPath && found {
		return guest, nil
	}
	if !isPath || c.isSandboxes(source) {
		return word, nil
	}
	name := c.inHome(source, c.own)
	if _, taken := c.Files[name]; !taken && path.Ext(name) != "" {
		c.Files[name] = File{nil, 0o644}
	}
	return c.inGuestHome(name), nil
}
