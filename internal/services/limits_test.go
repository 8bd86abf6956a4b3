package services

import (
	"fmt"
	"strings"
	"testing"
)

func TestManyServicesExtendThroughOtherFiles(t *testing.T) {
	for _, shared := range []bool{true, false} {
		files := []string{"compose.yaml", "services:\n"}
		for i := range Most {
			dir := fmt.Sprint("own", i)
			if shared {
				dir = "shared"
			}
			files[1] += fmt.Sprintf("  s%d: {extends: {file: %s/base.yaml, service: base}}\n", i, dir)
			files = append(files, dir+"/base.yaml", "services: {base: {extends: {file: root.yaml, service: root}}}",
				dir+"/root.yaml", "services: {root: {image: from-root}}")
		}
		running, err := run(t, source(t, files...), Choice{})
		if err != nil || len(running) != Most || running[Most-1].Image != "from-root" {
			t.Errorf("shared %t: got %d services, %v", shared, len(running), err)
		}
	}
}

func TestManyFilesIncludeTheSameOnes(t *testing.T) {
	files := []string{"compose.yaml", "include:\n", "a.yaml", "include: [b.yaml]", "b.yaml", "services: {b: {image: b}}"}
	for i := range 16 {
		files[1] += fmt.Sprintf("- %d.yaml\n", i)
		files = append(files, fmt.Sprint(i, ".yaml"), fmt.Sprintf("include: [a.yaml]\nservices: {s%d: {image: a}}", i))
	}
	if running, err := run(t, source(t, files...), Choice{}); err != nil || len(running) != 17 {
		t.Errorf("got %d services, %v", len(running), err)
	}
}

func TestAnErrorNamesTheVariablesWithoutAValue(t *testing.T) {
	_, err := run(t, source(t, "compose.yaml", `services: {a: {image: "a${TAG:-1}", ports: ["${PORT}:${PORT}"]}}`), Choice{})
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
