package services

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"foundry/internal/project/fileset"
)

func TestManyServicesExtendThroughOtherFiles(t *testing.T) {
	for _, shared := range []bool{true, false} {
		files := []string{"compose.yaml", "services:\n"}
		for i := range MaxServices {
			dir := fmt.Sprint("own", i)
			if shared {
				dir = "shared"
			}
			files[1] += fmt.Sprintf("  s%d: {extends: {file: %s/base.yaml, service: base}}\n", i, dir)
			files = append(files, dir+"/base.yaml", "services: {base: {extends: {file: root.yaml, service: root}}}",
				dir+"/root.yaml", "services: {root: {image: from-root}}")
		}
		running, err := run(t, source(t, files...), Choice{})
		if err != nil || len(running) != MaxServices || running[MaxServices-1].Image != "from-root" {
			t.Errorf("shared %t: got %d services, %v", shared, len(running), err)
		}
	}
}

func TestManyFilesIncludeTheSameOnes(t *testing.T) {
	files := []string{"compose.yaml", "include:\n", "a.yaml", "include: [b.yaml]",
		"b.yaml", "services: {b: {image: b}}"}
	for i := range 16 {
		files[1] += fmt.Sprintf("- %d.yaml\n", i)
		files = append(files, fmt.Sprint(i, ".yaml"), fmt.Sprintf("include: [a.yaml]\nservices: {s%d: {image: a}}", i))
	}
	if running, err := run(t, source(t, files...), Choice{}); err != nil || len(running) != 17 {
		t.Errorf("got %d services, %v", len(running), err)
	}
}

func TestAnErrorNamesTheVariablesWithoutAValue(t *testing.T) {
	_, err := run(t, source(t, "compose.yaml",
		`services: {a: {image: "a${TAG:-1}", ports: ["${PORT}:${PORT}"]}}`), Choice{})
	if err == nil || !strings.Contains(err.Error(), "PORT") || strings.Contains(err.Error(), "TAG") {
		t.Error(err)
	}
}

func TestAnEnvFileThatIsNotUTF8IsNamed(t *testing.T) {
	const text = "services: {a: {image: a, env_file: a.env}}"
	_, err := run(t, source(t, "compose.yaml", text, "a.env", "A=1\nB=caf\xe9"), Choice{})
	if err == nil || !strings.Contains(err.Error(), "a.env: line 2 is not UTF-8") {
		t.Error(err)
	}
	running, err := run(t, source(t, "compose.yaml", text, "a.env", "\xff\xfeB\x00=\x00\xe9\x00"), Choice{})
	if err != nil || running[0].Env["B"] != "é" {
		t.Error(running, err)
	}
}

func TestServicesShareOneSandboxsLimits(t *testing.T) {
	asked := []Service{{}, {Memory: 64 << 30, CPUs: 1e-12}, {Memory: 100 << 20, CPUs: math.NaN()}}
	got := Share(asked, Limits{Memory: 900 << 20, PIDs: 60})
	want := []Limits{{400 << 20, 0, leastPIDs}, {400 << 20, leastCPUs, leastPIDs}, {100 << 20, 0, leastPIDs}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := Share(make([]Service, 4), Limits{CPUs: 2}); got[0] != (Limits{CPUs: 0.5}) || got[3] != got[0] {
		t.Error(got)
	}
}

func TestWhatComposeGoWouldMultiplyIsCountedFirst(t *testing.T) {
	repeat := func(count int, line string) (text string) {
		for i := range count {
			text += strings.ReplaceAll(line, "#", fmt.Sprint(i)) + "\n"
		}
		return text
	}
	base := "services:\n  base:\n    image: a\n    command: [" + strings.Repeat("a,", 2000) + "]\n"
	for line, name := range map[string]string{
		"  s#: {extends: base}": "in one file",
		"  s#: {<<: {extends: {file: '${B:-b}.yaml', service: mid}}}": "through another",
		"  s#: {image: a, ports: ['${RANGE:-1-2000}']}":               "a range of ports",
		"  s#: {image: a, environment: [LONG]}":                       "a variable by its name",
	} {
		for count, want := range map[int]string{1: "<nil>", 100: "expands to more than"} {
			_, err := run(t, source(t, "compose.yaml", base+repeat(count, line),
				"b.yaml", base+"  mid: {extends: base}",
				".env", "LONG="+strings.Repeat("x", 100_000)), Choice{})
			if !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%s, %d times: got %.200v, want %s", name, count, err, want)
			}
		}
	}
}

// stalled is a set whose files never come, whatever becomes of the context.
type stalled struct {
	fileset.Set
	reading func()
}

func (s stalled) Names(string) ([]string, error) {
	s.reading()
	return nil, nil
}

func TestLoadEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	from := source(t, "compose.yaml", "services: {a: {image: a}}")
	from.Set = stalled{from.Set, func() { cancel(); <-t.Context().Done() }}
	if _, err := Load(ctx, from, nil); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}
