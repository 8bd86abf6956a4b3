package config

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"foundry/network"
)

const (
	schemaPath = "../../docs/config.schema.json"
	manualPath = "../../docs/configuration.md"
)

var update = flag.Bool("update", false, "rewrite the schema and the manual's table of keys")

func checkCurrent(t *testing.T, path, want string) {
	t.Helper()
	if *update {
		must(t, os.WriteFile(path, []byte(want), 0o644))
	}
	if read(t, path) != want {
		t.Errorf("%s is out of date: run `go test ./internal/config -update`", path)
	}
}

func TestSchemaIsCurrent(t *testing.T) {
	schema, err := Schema()
	must(t, err)
	checkCurrent(t, schemaPath, string(schema))
}

func TestManualListsEveryKey(t *testing.T) {
	inRepository := map[scope]string{
		scopeFree: "yes", scopeWidens: "with trust", scopeLimit: "lower; higher with trust",
		scopeOrder: "narrower; wider with trust", scopeItem: "narrowing items; others with trust", scopeUser: "no",
		scopeAdd: "new names; one of yours with trust", scopeTighten: "narrower only",
	}
	described, err := readDescriptions()
	must(t, err)
	const header = "| key | default | in a repository's files | meaning |\n"
	table := header + "|---|---|---|---|\n"
	for _, k := range rootKey().leaves() {
		where, value := inRepository[k.scope()], k.tag.Get("default")
		if where == "" || described[k.path] == "" {
			t.Errorf("%s needs a description and a known scope", k.path)
		}
		if k.allowedIn(Local) && !k.allowedIn(Project) {
			where = "local only, " + where
		}
		if value != "" {
			value = "`" + value + "`"
		}
		table += fmt.Sprintf("| `%s` | %s | %s | %s |\n", k.path, value, where, described[k.path])
	}
	before, rest, _ := strings.Cut(read(t, manualPath), header)
	_, after, _ := strings.Cut(rest, "\n\n")
	checkCurrent(t, manualPath, before+table+"\n"+after)
}

func TestEveryDescriptionHasItsKey(t *testing.T) {
	described, err := readDescriptions()
	must(t, err)
	var visit func(key)
	visit = func(k key) {
		delete(described, k.path)
		if k.kind() == reflect.Slice {
			k = k.item()
		}
		if k.kind() == reflect.Struct {
			for _, child := range k.children() {
				visit(child)
			}
		}
	}
	visit(rootKey())
	same(t, described, descriptions{})
}

func TestManualExamplesLoadAndFitTheSchema(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile(schemaPath)
	must(t, err)
	validate := func(text string) error {
		var document map[string]any
		must(t, yaml.Unmarshal([]byte(text), &document))
		return schema.Validate(document)
	}
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(read(t, manualPath), -1)
	if len(examples) == 0 {
		t.Error("the manual has no example")
	}
	for _, example := range examples {
		resolve(t, userEnv(t, example[1]), Repo{}, false)
		must(t, validate(example[1]))
	}
	expect(t, validate("network: {alow: []}"), "alow")
	expect(t, validate("network: {mode: open}"), "mode")
}

func TestModesAreTheNetworkPackages(t *testing.T) {
	k, err := findKey("network.mode")
	must(t, err)
	same(t, k.list("enum"), []string{string(network.Limited), string(network.HostOnly), string(network.None)})
}
