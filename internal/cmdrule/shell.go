package cmdrule

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

// Past these, a command can't be judged.
const (
	maxDepth   = 16
	maxScript  = 128 << 10
	maxNesting = 4096
)

// word is an argument. One that isn't known holds its source, and may become any number of words.
type word struct {
	text  string
	known bool
	// Of one that isn't known, single says that it stays one word, and operand that it becomes no flag.
	single, operand bool
}

// call is a simple command, or some other effect of a shell line.
type call struct {
	words []word
	// effect describes a call without words.
	effect   string
	unjudged string
	// transparent is a shell or wrapper that does nothing but run the calls after it.
	transparent bool
}

func (c call) String() string {
	var parts []string
	for _, w := range c.words {
		if w.known {
			w.text = Quote([]string{w.text})
		}
		parts = append(parts, w.text)
	}
	return cmp.Or(strings.Join(parts, " "), c.effect)
}

// finder lists all that a command would run.
type finder struct{ calls []call }

func (f *finder) command(words []word, depth int) {
	if len(words) == 0 {
		return
	}
	c := call{words: words}
	var inner inside
	switch {
	case !words[0].known:
		c.unjudged = "only the shell will know the program"
	case depth > maxDepth:
		c.unjudged = "it is nested too deeply"
	default:
		inner = lookInside(path.Base(words[0].text), words[1:])
		c.unjudged = inner.unjudged
		c.transparent = inner.transparent && c.unjudged == "" && !strings.Contains(systemName(words[0].text), "/")
	}
	f.calls = append(f.calls, c)
	for _, command := range inner.commands {
		f.command(command, depth+1)
	}
	if inner.script != "" {
		f.script(inner.script, depth+1)
	}
}

func (f *finder) script(text string, depth int) {
	if len(text) > maxScript || strings.Count(text, "(")+strings.Count(text, "{") > maxNesting {
		f.calls = append(f.calls, call{effect: "a shell string", unjudged: "it is too long"})
		return
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		f.calls = append(f.calls, call{effect: text, unjudged: "it is not valid shell"})
		return
	}
	source := func(node syntax.Node) string {
		return text[min(node.Pos().Offset(), node.End().Offset()):min(node.End().Offset(), uint(len(text)))]
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CallExpr:
			words := make([]word, len(node.Args))
			for i, arg := range node.Args {
				if words[i] = readWord(arg); !words[i].known {
					words[i].text, words[i].single = source(arg), staysOneWord(arg, source(arg))
					words[i].operand = words[i].operand || words[i].single && startsAsOperand(source(arg))
				}
			}
			f.command(words, depth)
		case *syntax.Redirect:
			if writes(node) {
				f.calls = append(f.calls, call{effect: source(node)})
			}
		case *syntax.Assign, *syntax.WordIter, *syntax.ArithmCmd, *syntax.ArithmExp, *syntax.LetClause:
			// A variable such as PATH changes what a harmless name runs.
			f.calls = append(f.calls, call{effect: source(node)})
		case *syntax.ParamExp:
			if node.Exp != nil || node.Index != nil || node.Slice != nil || node.Excl {
				f.calls = append(f.calls, call{effect: source(node)})
			}
		}
		return true
	})
}

func writes(redirect *syntax.Redirect) bool {
	target := readWord(redirect.Word)
	switch redirect.Op {
	case syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc, syntax.DplIn:
		return false
	case syntax.RdrIn:
		return !target.known ||
			strings.HasPrefix(target.text, "/dev/tcp/") || strings.HasPrefix(target.text, "/dev/udp/")
	case syntax.DplOut:
		return !target.known || !slices.Contains([]string{"1", "2", "-"}, target.text)
	default:
		return !target.known || target.text != "/dev/null"
	}
}

// readWord takes away quotes and backslashes. A word with an expansion, a glob or braces isn't known.
func readWord(parsed *syntax.Word) word {
	var text, bare strings.Builder
	for _, part := range parsed.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			bare.WriteString(part.Value)
			text.WriteString(unescape(part.Value, ""))
		case *syntax.SglQuoted:
			if part.Dollar {
				return word{}
			}
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			for _, inner := range part.Parts {
				literal, ok := inner.(*syntax.Lit)
				if !ok {
					return word{}
				}
				text.WriteString(unescape(literal.Value, "$`\"\\"))
			}
		default:
			return word{}
		}
	}
	unquoted := bare.String()
	expands := strings.ContainsAny(unquoted, "*?") ||
		strings.Contains(unquoted, "[") && strings.Contains(unquoted, "]") ||
		strings.Contains(unquoted, "{") && (strings.Contains(unquoted, ",") || strings.Contains(unquoted, ".."))
	return word{text: text.String(), known: !expands, operand: isPatternForOperands(text.String())}
}

// isPatternForOperands reports whether a glob matches no flag. None has a dot or a slash in its name.
func isPatternForOperands(glob string) bool {
	if glob == "" || glob[0] == '-' || strings.ContainsAny(glob, "{[=") {
		return false
	}
	return !strings.ContainsAny(glob[:1], "*?") || strings.ContainsAny(glob, "./")
}

// startsAsOperand reports whether a word's source begins, quotes aside, with a character that begins no flag.
func startsAsOperand(source string) bool {
	first, _ := utf8.DecodeRuneInString(strings.TrimLeft(source, `"'`))
	return isFlagLetter(first) || first == '.' || first == '/'
}

// staysOneWord reports whether all that the shell expands in a word stands in quotes, and is no list.
func staysOneWord(parsed *syntax.Word, source string) bool {
	return !strings.Contains(source, "@") && !slices.ContainsFunc(parsed.Parts, func(part syntax.WordPart) bool {
		switch part := part.(type) {
		case *syntax.Lit:
			return strings.ContainsAny(part.Value, "*?[{")
		case *syntax.SglQuoted, *syntax.DblQuoted:
			return false
		}
		return true
	})
}

// unescape drops the backslash before each of special, or before anything if that is empty.
func unescape(text, special string) string {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (special == "" || strings.IndexByte(special, text[i+1]) >= 0) {
			i++
		}
		out.WriteByte(text[i])
	}
	return out.String()
}
