package templates

import (
	"strings"
	"testing"
)

func mustContext(t *testing.T, opts ImageOptions) (map[string]string, string) {
	t.Helper()
	files, digest, err := ImageContext(opts)
	if err != nil {
		t.Fatal(err)
	}
	return files, digest
}

func TestDigestFollowsWhatIsInstalled(t *testing.T) {
	_, want := mustContext(t, ImageOptions{})
	for _, c := range []struct {
		opts ImageOptions
		same bool
	}{
		{ImageOptions{Base: DefaultBase}, true},
		{ImageOptions{NPMRegistry: "https://npm.example", CABundle: []byte("pem")}, true},
		{ImageOptions{Base: "images.example:5000/a/b:1"}, false},
	} {
		if _, got := mustContext(t, c.opts); (got == want) != c.same {
			t.Errorf("%+v: digest %s against %s, want same = %t", c.opts, got, want, c.same)
		}
	}
}

func TestContextCarriesTheOptions(t *testing.T) {
	files, _ := mustContext(t, ImageOptions{
		Base: "my/base:1", NPMRegistry: "https://npm.example", CABundle: []byte("pem"),
	})
	want := map[string]string{
		"Dockerfile":   "\nARG BASE=my/base:1\nFROM $BASE\n",
		"npm/ca.pem":   "pem",
		"npm/registry": "https://npm.example",
	}
	for name, text := range want {
		if !strings.Contains(files[name], text) {
			t.Errorf("%s lacks %q", name, text)
		}
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for _, opts := range []ImageOptions{
		{Base: "debian\nRUN true"},
		{Base: "debian AS other"},
		{Base: "$HOME"},
		{NPMRegistry: "npm.example"},
		{NPMRegistry: "https://me:hunter2@npm.example"},
		{NPMRegistry: "https://me:hunter2@npm.example/%"},
	} {
		if _, _, err := ImageContext(opts); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: got %v, want an error that shows no password", opts, err)
		}
	}
}
