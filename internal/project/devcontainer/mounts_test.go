package devcontainer

import (
	"fmt"
	"strings"
	"testing"
)

func TestAMountIsReadAsDockerReadsIt(t *testing.T) {
	for line, want := range map[string]string{
		"source=deps,target=/deps,type=volume":           "[{deps /deps}] []",
		"src=deps, dst=/deps, readonly":                  "[{deps /deps}] []",
		"Type=Volume,Destination=/deps":                  "[{ /deps}] []",
		`src=deps,"dst=/a,b"`:                            "[{deps /a,b}] []",
		"src=${localEnv:TAG},dst=/deps":                  "[{1 /deps}] []",
		"type=bind,src=${localEnv:HOME}/.ssh,dst=/ssh":   `[] [the mount of "${localEnv:HOME}/.ssh"]`,
		"type=bind,src=/etc,dst=/etc,consistency=cached": `[] [the mount of "/etc"]`,
		"type=tmpfs,dst=/scratch":                        `[] [the mount of "tmpfs"]`,
		"src=deps,tagret=/deps":                          `[] [the mount "src=deps,tagret=/deps" (unexpected key`,
	} {
		spec, err := load(t, fmt.Sprintf(`{"mounts": [%q]}`, line))
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(spec.Volumes, spec.Refused); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}
