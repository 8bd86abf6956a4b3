package registries

import (
	"maps"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

func unset(string) string { return "" }

func userAccess(t *testing.T) Access {
	scope := `npm-scope @shop:registry = "https://me:hunter2@scope.example/"`
	return Combine(parsed(t, "npm https://npm.example/a;b", scope, "pip https://pip.example/simple"), nil)
}

func TestTheUsersRegistriesGoWhereAProjectCanOverrideThem(t *testing.T) {
	access := userAccess(t)
	files, err := access.MoveToFiles(unset)
	want := map[string][]byte{
		".npmrc": []byte("registry=\"https://npm.example/a;b/\"\n" +
			"@shop:registry=\"https://scope.example/\"\n"),
		".config/uv/uv.toml": []byte("[[index]]\nurl = 'https://pip.example/simple'\ndefault = true\n"),
	}
	if diff := cmp.Diff(want, files); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if access.Env[npmVariable] != "" || access.Env[uvVariable] != "" {
		t.Errorf("the variables are %q", access.Env)
	}

	access = userAccess(t)
	_, err = access.MoveToFiles(func(name string) string {
		return map[string]string{"NPM_CONFIG_REGISTRY": "set"}[name]
	})
	if err != nil || access.Env[npmVariable] == "" {
		t.Errorf("a variable of the host's is none inside: %q, %v", access.Env, err)
	}
}

func TestAVariableYieldsToAProjectsOwnRegistry(t *testing.T) {
	for _, c := range []struct{ file, content, gone string }{
		{".npmrc", "registry = https://own.example\r\n", npmVariable},
		{".npmrc", "# caf\xe9\rregistry=https://own.example\r", npmVariable},
		{".npmrc", "# registry=https://own.example\n@shop:registry=https://own.example\n", ""},
		{".yarnrc.yml", "nodeLinker: pnp\nnpmRegistryServer: https://own.example\n", yarnVariable},
		{".yarnrc.yml", "npmScopes:\n  shop:\n    npmRegistryServer: https://own.example\n", ""},
		{"uv.toml", "index-url = 'https://own.example'\n", uvVariable},
		{"pyproject.toml", "[[tool.uv.index]]\nurl = 'https://own.example'\ndefault = true\n", uvVariable},
		{"pyproject.toml", "[tool.other]\ndefault = true\n", ""},
	} {
		access := userAccess(t)
		want := maps.Clone(access.Env)
		delete(want, c.gone)
		project := fstest.MapFS{"web/" + c.file: {Data: []byte("\ufeff" + c.content)}}
		access.YieldToProject(unset, []string{".", "web"}, project.ReadFile)
		if diff := cmp.Diff(want, access.Env); diff != "" {
			t.Errorf("%s with %q:\n%s", c.file, c.content, diff)
		}
	}
}
