package config

import (
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"foundry/internal/fault"
)

// target is what an edit changes: a key, or what the names below a map lead to.
type target struct {
	key   key
	below []string
}

func findTarget(path string) (target, error) {
	for _, k := range rootKey().leaves() {
		rest, isBelow := strings.CutPrefix(path, k.path+".")
		if !isBelow || k.kind() != reflect.Map {
			continue
		}
		to := target{k, []string{rest}}
		if to.holdsDocuments() {
			// The name of a variable or a label may have dots.
			to.below = strings.SplitN(rest, ".", 3)
			if len(to.below) == 3 && to.below[1] != "environment" && to.below[1] != "labels" {
				to.below = strings.Split(rest, ".")
			}
		}
		if slices.Contains(to.below, "") {
			return to, fault.New(fault.Usage, "%q lacks a name", path).
				Hint("write it like env.NAME or services.db.image")
		}
		return to, nil
	}
	k, err := findKey(path)
	return target{key: k}, err
}

// names lead from the top of a file to the target.
func (t target) names() []string { return append(strings.Split(t.key.path, "."), t.below...) }

func (t target) holdsDocuments() bool {
	return t.key.kind() == reflect.Map && t.key.item().isDocument()
}

// inDocument reports whether t is a part of a document, such as a service.
func (t target) inDocument() bool { return len(t.below) > 1 }

func (t target) isScalar() bool { return t.key.isScalar() || len(t.below) == 1 && !t.holdsDocuments() }

// scalar returns a value's node, with a number or a boolean unquoted where the key takes one.
func (t target) scalar(value string) *yaml.Node {
	node := textNode(value)
	if t.inDocument() && isJSONLiteral(value) || t.key.isScalar() && t.key.kind() != reflect.String {
		node.Tag = ""
	}
	// The library writes some text of several lines in a way that it can't read.
	if strings.Contains(value, "\n") {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}
