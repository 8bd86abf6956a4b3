package network

import (
	"math/rand/v2"
	"path"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// readings returns what servers, one behind another, might make of a path. Each does one ordinary thing to it.
// It shares no code with the matcher, so that it can judge it.
func readings(written string) map[string]bool {
	escape, parameter := regexp.MustCompile(`%[[:xdigit:]]{2}`), regexp.MustCompile(`;[^/]*`)
	servers := []func(string) string{
		func(p string) string {
			return escape.ReplaceAllStringFunc(p, func(code string) string {
				value, _ := strconv.ParseUint(code[1:], 16, 8) // The pattern admits only what parses.
				return string([]byte{byte(value)})
			})
		},
		func(p string) string { return parameter.ReplaceAllString(p, "") },
		func(p string) string { return strings.ReplaceAll(p, `\`, "/") },
		func(p string) string { return strings.ReplaceAll(p, "//", "/") },
		strings.ToLower,
		path.Clean,
	}
	found := map[string]bool{written: true}
	for queue := []string{written}; len(queue) > 0 && len(found) < 2000; queue = queue[1:] {
		for _, server := range servers {
			if next := server(queue[0]); !found[next] {
				found[next], queue = true, append(queue, next)
			}
		}
	}
	return found
}

// checkPath reports whether the path is allowed, and fails if it is and a server could read it as forbidden.
func checkPath(t *testing.T, written string) bool {
	policy := policyOf(t, "a.test/a", "a.test/a/b;a.test/a/*/c")
	if !policy.Request(Target{"a.test", 443}, "GET", written).Allowed() {
		return false
	}
	inside, denied := regexp.MustCompile(`^/(a|A|%)`), regexp.MustCompile(`^/a/(b|[^/]+/c)(/|$)`)
	for reading := range readings(written) {
		if denied.MatchString(reading) || !inside.MatchString(reading) {
			t.Errorf("%q is allowed, and can be read as %q", written, reading)
			break
		}
	}
	return true
}

func FuzzADeniedPathIsNeverAllowed(f *testing.F) {
	for _, seed := range []string{
		"a/b", "a/%62/c", "a/./b", "a/c/../b", "a/%2562/%25", "a/%252e%252e/x%25", "a/%25252562", "a/;x/b",
		"a/x%2fy/%63", "a/x;y%2fz/c", "a/x", `a/x\c`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rest string) { checkPath(t, "/"+rest) })
}

func TestNoMixOfOddSpellingsPassesADeniedPath(t *testing.T) {
	pieces := strings.Fields(`/ / / / b c x B . ; \ % %25 %2f %252f %2e %3b %5c %62 %63 %2563 62`)
	random, allowed := rand.New(rand.NewPCG(1, 1)), 0
	for range 3000 {
		written := "/a/"
		for range 1 + random.IntN(7) {
			written += pieces[random.IntN(len(pieces))]
		}
		if checkPath(t, written) {
			allowed++
		}
	}
	if allowed < 1000 {
		t.Errorf("only %d paths were allowed, and so checked", allowed)
	}
}

func TestOrdinaryPathsBesideADeniedOnePass(t *testing.T) {
	for _, written := range []string{
		"/a", "/a/", "/a/bb", "/a/x/y/c", "/a/x/b/", "/a/@scope%2fname", "/a/100%25", "/a/x;v=1",
	} {
		if !checkPath(t, written) {
			t.Errorf("%q is refused", written)
		}
	}
}
