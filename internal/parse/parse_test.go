package parse

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
)

// expect wants no error for "".
func expect(t *testing.T, input string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%.60q: got %v, want %q", input, err, want)
	}
}

func given(name string) (string, bool) { return "given", name == "GIVEN" }

func TestTextIsReadHoweverItWasSaved(t *testing.T) {
	for _, saved := range []string{"é\n", "\ufeffé\n", "\xff\xfe\xe9\x00\n\x00", "\xfe\xff\x00\xe9\x00\n"} {
		if text, err := Text([]byte(saved)); err != nil || string(text) != "é\n" {
			t.Errorf("%q: got %q, %v", saved, text, err)
		}
	}
	for saved, want := range map[string]string{
		"":                                    "",
		"a\ncaf\xe9":                          "line 2 is not UTF-8",
		"\ufeffcaf\xe9\n":                     "line 1 is not UTF-8",
		"a\x00=\x001\x00":                     "line 1 is not UTF-8",
		strings.Repeat("é\n", 9000) + "\xe9.": "line 9001 is not UTF-8",
		strings.Repeat("a", MaxBytes):         "",
		strings.Repeat("a", MaxBytes+1):       "larger than 1 MiB",
	} {
		_, err := Text([]byte(saved))
		expect(t, saved, err, want)
	}
}

func nested(depth int) string { return strings.Repeat("[", depth) + "1" + strings.Repeat("]", depth) }

func TestYAMLHasLimits(t *testing.T) {
	uses := func(anchor string, times int) string {
		return "a: &a " + anchor + "\nb: [" + strings.Repeat("*a,", times) + "]"
	}
	long, many := strings.Repeat("x", 100_000), "["+strings.Repeat("1,", 1000)+"]"
	for text, want := range map[string]string{
		nested(MaxDepth):               "",
		nested(MaxDepth + 1):           "64 levels deep",
		uses(nested(MaxDepth-1), 1):    "64 levels deep",
		"&a [*a]":                      "holds itself",
		uses(long, 50):                 "",
		uses(long, 1000):               "more than 8 MiB",
		uses(many, 50):                 "",
		uses(many, 1000):               "more than 100000 values",
		"? " + long + "\n: " + many:    "more than 8 MiB",
		strings.Repeat("---\n", 2e5):   "more than 100000 values",
		strings.Repeat("[", 1_000_000): "max depth",
		"a: !!binary 6Q==":             "not text",
		"a: 1\nb: [":                   "line 2: not valid YAML",
	} {
		_, err := YAML([]byte(text), &Budget{})
		expect(t, text, err, want)
	}
}

func TestJSONHasLimits(t *testing.T) {
	brackets := strings.Repeat("[", 1000)
	for text, want := range map[string]string{
		nested(MaxDepth):     "",
		nested(MaxDepth + 1): "64 levels deep",
		`["\/\"` + brackets + `", /* ` + brackets + ` */] //` + brackets: "",
		strings.Repeat(`["]\\", /* ] */ // ]`+"\n", 1000):                "line 65: it is nested",
		"[" + strings.Repeat("1,", MaxValues) + "]":                      "more than 100000 values",
		"{\n1}": "not valid JSON: line 2",
	} {
		_, err := JSON([]byte(text))
		expect(t, text, err, want)
	}
}

func TestEnvFiles(t *testing.T) {
	const text = "# note\r\n A=\"1 $GIVEN\"\r\nB=${A}\nABSENT\n\nGIVEN"
	env, err := Env(t.Context(), []byte(text), given, &Budget{})
	want := map[string]string{"A": "1 given", "B": "1 given", "GIVEN": "given"}
	if diff := cmp.Diff(want, env); err != nil || diff != "" {
		t.Error(err, diff)
	}
	env, err = RawEnv([]byte(text), given, &Budget{})
	want = map[string]string{"A": `"1 $GIVEN"`, "B": "${A}", "GIVEN": "given"}
	if diff := cmp.Diff(want, env); err != nil || diff != "" {
		t.Error(err, diff)
	}
	env, err = Env(t.Context(), []byte("# note\rA=1\rB=2\r"), given, &Budget{})
	raw, rawErr := RawEnv([]byte("# note\rA=1\rB=2\r"), given, &Budget{})
	if got := fmt.Sprint(env, raw, err, rawErr); got != "map[A:1 B:2] map[A:1 B:2] <nil> <nil>" {
		t.Error("lines that end in CR:", got)
	}
	_, err = RawEnv([]byte("A=1\nexport B=2"), given, &Budget{})
	expect(t, "export", err, "line 2")
}

func TestVariablesCannotMultiplyPastTheLimit(t *testing.T) {
	text := "A0=xxxxxxxxxx\n"
	for i := range 6 {
		_, err := Env(t.Context(), []byte(text), given, &Budget{})
		expect(t, text, err, "")
		text += fmt.Sprintf("A%d=%s\n", i+1, strings.Repeat(fmt.Sprintf("${A%d}", i), 10))
	}
	_, err := Env(t.Context(), []byte(text), given, &Budget{})
	expect(t, text, err, "more than 8 MiB")

	large := func(string) (string, bool) { return strings.Repeat("x", MaxBytes), true }
	for times, want := range map[int]string{8: "", 9: "more than 8 MiB"} {
		_, err := Interpolate(t.Context(), strings.Repeat("$A", times), large, &Budget{})
		expect(t, fmt.Sprint(times), err, want)
	}
}

func TestInterpolationEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	lookups := 0
	_, err := Interpolate(ctx, strings.Repeat("${A:-x}", 100), func(string) (string, bool) {
		lookups++
		cancel()
		return "", false
	}, &Budget{})
	if !errors.Is(err, context.Canceled) || lookups != 1 {
		t.Error(lookups, err)
	}
}

func TestRunLeavesAReaderThatHeedsNoContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan int)
		defer close(release)
		_, err := Run(t.Context(), func(context.Context) (int, error) { return <-release, nil })
		expect(t, "a slow reader", err, "takes more than 30s")

		ctx, cancel := context.WithCancel(t.Context())
		_, err = Run(ctx, func(context.Context) (int, error) { cancel(); return <-release, nil })
		expect(t, "a cancelled reader", err, "canceled")

		if got, err := Run(t.Context(), func(context.Context) (int, error) { return 7, nil }); got != 7 || err != nil {
			t.Error(got, err)
		}
	})
}

func TestAGlobsAlternativesAreCounted(t *testing.T) {
	for glob, want := range map[string]string{
		strings.Repeat("{a,b}", 10):        "",
		strings.Repeat("{a,b}", 11):        "alternatives",
		strings.Repeat("{a,{b,c}}", 6):     "",
		strings.Repeat("{a,{b,c}}", 7):     "alternatives",
		strings.Repeat(`\{a,b\}[{,}]`, 40): "",
		strings.Repeat("{", 100):           "too deep",
	} {
		expect(t, glob, CheckGlob(glob), want)
	}
}
