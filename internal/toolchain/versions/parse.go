package versions

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// aliases are the names that asdf, mise and people use for some tools.
var aliases = map[string]string{
	"nodejs": "node", "golang": "go", "python3": "python", "openjdk": "java", "jdk": "java", "mvn": "maven",
	"cargo": "rust",
}

// nodeLTS names Node's long-term releases, which are 4, 6, 8 and so on.
var nodeLTS = []string{
	"argon", "boron", "carbon", "dubnium", "erbium", "fermium", "gallium", "hydrogen", "iron", "jod", "krypton",
	"lithium",
}

var (
	toolName = lazily(`^[a-z0-9][a-z0-9._-]{0,63}$`)
	// clause is one comparison of a range, as npm and Python write them.
	clause = lazily(`^(>=|<=|==|!=|~=|~>|[<>=^~]?) *v?(\d{1,9}(?:\.\d{1,9}){0,3})` +
		`((?:\.[x*])*|-?(?:alpha|beta|rc|a|b)[.\d]{0,9})(?:[ ,]+|$)`)
	// javaMajor finds 17 in "temurin-17.0.9+9" and "openjdk64-17", and 8 in "1.8".
	javaMajor = lazily(`(?:^|-)(?:1\.)?(\d{1,3})(?:$|[.+_u-])`)
	// decoration is what stands around the number in "ruby-3.2.2-p53@gems", "cpython@3.12" and "go1.22".
	decoration = lazily(`^(?:ruby-|cpython[-@]?|python[-@]?|go|prefix:)|(?:-?p\d+)?(?:@[\w.-]+)?$`)
)

// lazily spares the commands that read no version the time to compile a pattern.
func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// Parse reads a tool's name and version as the config and the version files give them: "22", "v22.4.1", "22.x",
// "lts/iron", "latest", or a range such as ">=3.10,<3.13" or "^20". The request has no File.
func Parse(tool, version string) (Request, error) {
	tool = strings.TrimPrefix(strings.ToLower(tool), "core:")
	if tool = cmp.Or(aliases[tool], tool); !toolName().MatchString(tool) {
		return Request{}, fmt.Errorf("%.80q is not the plain name of a tool", tool)
	}
	constraint, ok := parseVersion(tool, strings.ToLower(strings.TrimSpace(version)))
	if !ok {
		return Request{}, fmt.Errorf("%.80q is not a version number of %s", version, tool)
	}
	return Request{Tool: tool, Version: constraint}, nil
}

func parseVersion(tool, text string) (Constraint, bool) {
	switch {
	case slices.Contains([]string{"any", "*", "system", "stable", "default"}, text):
		return Constraint{}, true
	case text == "latest", tool == "node" && (text == "node" || text == "current"):
		return Constraint{Latest: true}, true
	case tool == "node" && (strings.HasPrefix(text, "lts") || slices.Contains(nodeLTS, text)):
		return nodeRelease(strings.TrimLeft(strings.TrimPrefix(text, "lts"), "/-"))
	case tool == "java" && !strings.ContainsAny(text, "<>"):
		// Each vendor numbers its builds in its own way, and they stand in for each other.
		if major := javaMajor().FindStringSubmatch(text); major != nil {
			return Constraint{Prefix: major[1]}, true
		}
	}
	return parseAlternatives(decoration().ReplaceAllString(text, ""))
}

func nodeRelease(name string) (Constraint, bool) {
	index := slices.Index(nodeLTS, name)
	if name == "" || name == "*" || name == "latest" {
		index = len(nodeLTS) - 1
	}
	return Constraint{Prefix: strconv.Itoa(4 + 2*index)}, index >= 0
}

// parseAlternatives reads "^18 || >=20" as one range, from the lowest version to the highest.
func parseAlternatives(text string) (Constraint, bool) {
	alternatives := strings.Split(text, "||")
	if len(alternatives) == 1 {
		return parseRange(text)
	}
	var starts, ends []string
	for _, alternative := range alternatives {
		c, ok := parseRange(strings.TrimSpace(alternative))
		if !ok {
			return c, false
		}
		if numbers, _ := split(c.Prefix); c.Prefix != "" {
			c.Below = next(numbers, len(numbers))
		}
		starts, ends = append(starts, cmp.Or(c.Min, c.Prefix)), append(ends, c.Below)
	}
	whole := Constraint{Min: slices.MinFunc(starts, Compare)}
	if !slices.Contains(ends, "") {
		whole.Below = slices.MaxFunc(ends, Compare)
	}
	return whole, true
}

func parseRange(text string) (whole Constraint, ok bool) {
	for text != "" {
		parts := clause().FindStringSubmatch(text)
		if parts == nil {
			return whole, false
		}
		if whole, ok = whole.narrow(comparison(parts[1], parts[2]+strings.TrimRight(parts[3], ".x*"))); !ok {
			return whole, false
		}
		text = text[len(parts[0]):]
	}
	return whole, ok
}

func comparison(operator, version string) Constraint {
	numbers, _ := split(version)
	switch operator {
	case ">":
		return Constraint{Min: next(append(numbers, 0, 0), 3)}
	case ">=":
		return Constraint{Min: version}
	case "<":
		return Constraint{Below: version}
	case "<=":
		return Constraint{Below: next(numbers, len(numbers))}
	case "^":
		nonZero := slices.IndexFunc(numbers, func(number int) bool { return number != 0 })
		return Constraint{Min: version, Below: next(numbers, max(nonZero, 0)+1)}
	case "~":
		return Constraint{Min: version, Below: next(numbers, 2)}
	case "~=", "~>":
		return Constraint{Min: version, Below: next(numbers, max(len(numbers)-1, 1))}
	case "!=":
		return Constraint{}
	}
	return Constraint{Prefix: version}
}
