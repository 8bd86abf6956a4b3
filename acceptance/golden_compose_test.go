//go:build acceptance

package acceptance

import (
	"strings"
	"testing"
)

func TestGoldenCompose(t *testing.T) {
	w := newWorld(t)
	w.write("data/file", "")
	w.write("docs/file", "")
	full := w.project("full", "site/index.html", "", ".foundry.yaml", `
root: read-only
volumes: [node_modules]
services:
  db:
    image: `+testImage+`
    command: sleep infinity
    environment: {MODE: test}
    volumes: [data:/data]
    healthcheck: {test: [CMD, "true"]}
  web:
    image: `+testImage+`
    volumes: [./site:/site]
    depends_on: {db: {condition: service_healthy}}
`)
	for name, args := range map[string][]string{
		"compose-plain.yaml": {w.repo("app")},
		"compose-full.yaml": {
			full, "--trust", "--mount=data:/data", "--mount=docs:/docs:ro", "--env=GREETING=a $b", "--wd=site",
			"--memory=1g", "--cpus=1", "--label=team=web",
		},
	} {
		plan := w.foundry(append([]string{"new", "--dry-run", "--name", "box"}, args...)...)
		_, file, _ := strings.Cut(plan, "\nname: ") // the comments above it are for people
		w.wantGolden(name, "name: "+w.normalize(file)+"\n")
	}
}
