package scaffold

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/image/registries"
	"foundry/internal/progress"
	"foundry/state"
	"foundry/worktree"
	"foundry/worktree/worktreetest"
)

func TestTheFileFitsTheProjectAndLoads(t *testing.T) {
	dir := t.TempDir()
	worktreetest.ShellWith(t, dir, `git init -q --template=; mkdir deploy
		echo 22 >.nvmrc; echo '{}' | tee package.json package-lock.json >deploy/x
		printf '\357\273\277PAY_API_KEY=sample-value\r\nDB_PASSWORD=x\r\nOPENAI_API_KEY=\r\n' >.env.example
		echo '@shop:registry=https://me:hunter2@npm.shop.test/x' >.npmrc
		echo 'registry=https://usual.test/' >>.npmrc
		printf 'services:\n  db: {image: "postgres:17", volumes: ["data:/d"]}\n  app: {build: .}\n' >compose.yml
		echo 'volumes: {data: }' >>compose.yml
		git add .; git commit -qm files`)
	source, err := worktree.ParseSource(t.Context(), dir)
	worktreetest.NoError(t, err)
	onHost := func() ([]registries.Registry, error) {
		return []registries.Registry{{Kind: "npm", Rule: "usual.test", URL: "https://usual.test/"}}, nil
	}
	write := func() (Written, error) {
		return Write(t.Context(), state.Home(t.TempDir()), source, onHost,
			func(e progress.Event) { t.Error(e.Text) })
	}
	written, err := write()
	worktreetest.NoError(t, err)
	for text, want := range map[string]bool{
		"node 22 (.nvmrc)": true, "npm ci": true, "\ninstall: auto\n": true, "\nservices:\n  db:\n": true,
		"[npm.shop.test]": true, "PAY_API_KEY": true, "[deploy]": true, "usual.test": false,
		"app:": false, "hunter2": false, "sample-value": false, "DB_PASSWORD": false, "OPENAI": false,
	} {
		if strings.Contains(written.Content, text) != want {
			t.Errorf("whether it has %q should be %v:\n%s", text, want, written.Content)
		}
	}
	turnedOn := regexp.MustCompile(`(?m)^#([a-z].*\n)((?:#  .*\n)*)`).ReplaceAllStringFunc(written.Content,
		func(block string) string { return strings.ReplaceAll(block, "#", "") })
	getenv := func(name string) string { return map[string]string{"HOME": dir}[name] }
	for text, waiting := range map[string]int{written.Content: 0, turnedOn: 2} {
		layers, err := config.Load(getenv, config.Repo{Project: []byte(text)})
		worktreetest.NoError(t, err)
		if request, err := layers.Request(); err != nil || len(request) != waiting {
			t.Errorf("it asks for %v (%v):\n%s", request, err, text)
		}
	}

	elsewhere := filepath.Join(t.TempDir(), "absent")
	worktreetest.NoError(t, os.Remove(written.Path))
	worktreetest.NoError(t, os.Symlink(elsewhere, written.Path))
	if _, err := write(); fault.CodeOf(err) != fault.Exists {
		t.Errorf("over a symlink: %v", err)
	}
}
