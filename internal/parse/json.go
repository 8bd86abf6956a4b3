package parse

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"text/scanner"

	"github.com/tailscale/hujson"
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
