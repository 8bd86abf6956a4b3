package parse

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"

	"foundry/internal/fault"
)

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
