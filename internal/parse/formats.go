package parse

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/scanner"

	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"foundry/internal/fault"
)

// JSON reads text that may have comments and trailing commas. The value packs into
// plain JSON, in which everything has kept its offset.
func JSON(text []byte) (hujson.Value, error) {
	if err := checkJSON(text); err != nil {
		return hujson.Value{}, err
	}
	// A comment on the last line may lack its line end.
	value, err := hujson.Parse(slices.Concat(text, []byte("\n")))
	if err != nil {
		return value, errors.New("not valid JSON: " + strings.TrimPrefix(err.Error(), "hujson: "))
	}
	value.Standardize()
	return value, nil
}

// checkJSON comes first, because hujson recurses without a limit. JSON's strings
// and comments end where Go's do, and what else is wrong is for hujson to say.
func checkJSON(text []byte) error {
	var tokens scanner.Scanner
	tokens.Init(bytes.NewReader(text))
	tokens.Mode = scanner.ScanStrings | scanner.ScanComments | scanner.SkipComments
	tokens.Error = func(*scanner.Scanner, string) {}
	var budget Budget
	for depth := 0; budget.Err() == nil; {
		switch tokens.Scan() {
		case scanner.EOF:
			return nil
		case '[', '{':
			if depth++; depth > MaxDepth {
				return tooDeep(tokens.Line, "")
			}
			budget.spent.Values++
		case ']', '}':
			depth--
		case ',', ':':
			budget.spent.Values++
		}
	}
	return budget.Err()
}

// Decode drops a byte order mark, and turns the UTF-16 that one announces into
// UTF-8. Other bytes stay as they are, for a file that another program judges.
func Decode(data []byte) []byte {
	// None of these decoders has an error to give: broken UTF-16 becomes U+FFFD.
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text
}

// Text is Decode for a file of at most MaxBytes, and refuses what is not UTF-8 then.
func Text(data []byte) ([]byte, error) {
	if len(data) > MaxBytes {
		return nil, fault.New(fault.Config, "it is larger than %d MiB", MaxBytes>>20)
	}
	text := Decode(data)
	valid, _, err := transform.Bytes(encoding.UTF8Validator, text)
	if valid, _, hasNUL := bytes.Cut(valid, []byte{0}); err != nil || hasNUL {
		return nil, fault.New(fault.Config, "line %d is not UTF-8 text", 1+bytes.Count(valid, []byte("\n"))).
			Hint("save the file as UTF-8")
	}
	return text, nil
}

// YAML returns the documents in text that aren't empty, and spends what they
// hold with every alias followed. So a caller may follow aliases without care.
func YAML(text []byte, budget *Budget) (documents []*yaml.Node, err error) {
	// With CRLF, the library attaches comments to other nodes.
	decoder := yaml.NewDecoder(bytes.NewReader(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))))
	for {
		document := &yaml.Node{}
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, syntaxError(err)
		}
		top := document.Content[0]
		if err := spendNode(top, 1, 0, budget); err != nil {
			return nil, err
		}
		if top.ShortTag() != "!!null" {
			documents = append(documents, document)
		}
	}
}

// syntaxError takes the line out of the text, which is all that the library offers.
func syntaxError(err error) error {
	parts := regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`).FindStringSubmatch(err.Error())
	problem := fault.New(fault.Config, "not valid YAML: %s", parts[2]).
		Hint(`indent with spaces, and quote a value that starts with *, as in "*.example.com"`)
	if line, err := strconv.Atoi(parts[1]); err == nil {
		return &LineError{line, problem}
	}
	return problem
}

// spendNode counts the keys that lead to a value with each value, since readers keep such paths.
func spendNode(node *yaml.Node, depth, pathLength int, budget *Budget) error {
	switch node = Follow(node); {
	case depth > MaxDepth && node.Kind != yaml.ScalarNode:
		return tooDeep(node.Line, ", or has an alias that holds itself")
	case node.Tag == "!!binary":
		return &LineError{node.Line, errors.New("a !!binary value is not text")}
	}
	if err := budget.Spend(Size{Values: 1, Bytes: pathLength + len(node.Value)}); err != nil {
		return err
	}
	for i, inner := range node.Content {
		length := pathLength
		if node.Kind == yaml.MappingNode && i%2 == 1 {
			length += len(Follow(node.Content[i-1]).Value)
		}
		if err := spendNode(inner, depth+1, length, budget); err != nil {
			return err
		}
	}
	return nil
}

// Follow returns the node that an alias stands for, and any other node itself.
func Follow(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
