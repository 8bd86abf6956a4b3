package versions

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Constraint says which versions of a tool will do. The zero Constraint allows any.
type Constraint struct {
	// Prefix is a whole version or its first numbers: "22" allows 22.4.1, and not 220.
	Prefix string
	// Min is the lowest version that will do, and Below the lowest that is too new.
	Min, Below string
	// Latest asks for the newest release, which an image's own tool may not be. Allows ignores it.
	Latest bool
}

// Allows reports whether a version, such as "22.4.1", will do.
func (c Constraint) Allows(version string) bool {
	return (c.Prefix == "" || version == c.Prefix || strings.HasPrefix(version, c.Prefix+".")) &&
		(c.Min == "" || Compare(version, c.Min) >= 0) && (c.Below == "" || Compare(version, c.Below) < 0)
}

// String gives the constraint as Parse reads it, or "any".
func (c Constraint) String() string {
	var parts []string
	if c.Prefix != "" {
		parts = append(parts, c.Prefix)
	}
	if c.Min != "" {
		parts = append(parts, ">="+c.Min)
	}
	if c.Below != "" {
		parts = append(parts, "<"+c.Below)
	}
	if c.Latest && len(parts) == 0 {
		return "latest"
	}
	return cmp.Or(strings.Join(parts, ","), "any")
}

// narrow returns what both c and other allow. It reports false if that is nothing.
func (c Constraint) narrow(other Constraint) (Constraint, bool) {
	if other.Min != "" && (c.Min == "" || Compare(other.Min, c.Min) > 0) {
		c.Min = other.Min
	}
	if other.Below != "" && (c.Below == "" || Compare(other.Below, c.Below) < 0) {
		c.Below = other.Below
	}
	if c.Prefix == "" || strings.HasPrefix(other.Prefix, c.Prefix+".") {
		c.Prefix = other.Prefix
	}
	c.Latest = c.Latest || other.Latest
	lowest := slices.MaxFunc([]string{c.Prefix, c.Min}, Compare)
	possible := c.Allows(lowest) && other.Allows(lowest)
	// Drop the bounds that the prefix makes needless.
	if c.Prefix != "" && Compare(c.Min, c.Prefix) <= 0 {
		c.Min = ""
	}
	if c.Prefix != "" && !strings.HasPrefix(c.Below, c.Prefix+".") {
		c.Below = ""
	}
	return c, possible
}

// Compare orders versions by their numbers, of which a missing one counts as 0. A version with a
// suffix, such as 1.22rc1, comes before the one without.
func Compare(a, b string) int {
	first, firstSuffix := split(a)
	second, secondSuffix := split(b)
	length := max(len(first), len(second))
	first, second = append(first, make([]int, length-len(first))...), append(second, make([]int, length-len(second))...)
	if order := slices.Compare(first, second); order != 0 {
		return order
	}
	if firstSuffix == "" || secondSuffix == "" {
		return cmp.Compare(len(secondSuffix), len(firstSuffix))
	}
	return cmp.Compare(firstSuffix, secondSuffix)
}

// split returns the numbers with which a version starts, and the rest.
func split(version string) (numbers []int, suffix string) {
	suffix = strings.TrimLeft(version, "0123456789.")
	for part := range strings.SplitSeq(strings.TrimSuffix(version, suffix), ".") {
		if number, err := strconv.Atoi(part); err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers, suffix
}

// next returns the first version that doesn't start with the first count of these numbers.
func next(numbers []int, count int) string {
	numbers = slices.Clone(numbers[:min(count, len(numbers))])
	numbers[len(numbers)-1]++
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", ".")
}
