package parse

import "fmt"

const (
	// MaxAlternatives bounds the patterns that one glob's braces stand for, each of which a match may try.
	MaxAlternatives = 1024
	// MaxPatterns is how many patterns a .dockerignore may have.
	MaxPatterns = 4096
)

// CheckGlob refuses a glob whose braces would make matching slow.
func CheckGlob(glob string) error {
	// Each open brace has the count of its finished alternatives, and that of the current one.
	type group struct{ finished, current int }
	open := []group{{current: 1}}
	for i := 0; i < len(glob); i++ {
		switch last := &open[len(open)-1]; {
		case glob[i] == '\\':
			i++
		case glob[i] == '[':
			for i++; i < len(glob) && glob[i] != ']'; i++ {
				if glob[i] == '\\' {
					i++
				}
			}
		case glob[i] == '{':
			open = append(open, group{current: 1})
		case glob[i] == ',' && len(open) > 1:
			*last = group{last.finished + last.current, 1}
		case glob[i] == '}' && len(open) > 1:
			open = open[:len(open)-1]
			open[len(open)-1].current *= last.finished + last.current
		}
		if last := open[len(open)-1]; last.finished+last.current > MaxAlternatives || len(open) > MaxDepth {
			return fmt.Errorf("the braces in %.60q make more than %d alternatives, or nest too deep",
				glob, MaxAlternatives)
		}
	}
	return nil
}
