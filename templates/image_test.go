package templates

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
)

func mustContext(t *testing.T, opts ImageOptions) ([]byte, string) {
	t.Helper()
	tarball, digest, err := ImageContext(opts)
	if err != nil {
		t.Fatal(err)
	}
	return tarball, digest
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
	tarball, _ := mustContext(t, ImageOptions{
		Base: "my/base:1", NPMRegistry: "https://npm.example", CABundle: []byte("pem"),
	})
	want := map[string]string{
		"Dockerfile":   "\nARG BASE=my/base:1\nFROM $BASE\n",
		"npm/ca.pem":   "pem",
		"npm/registry": "https://npm.example",
	}
	archive := tar.NewReader(bytes.NewReader(tarball))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			t.Fatal(err)
		}
		data, err := io.ReadAll(archive)
		if err != nil {
			t.Fatal(err)
		}
		if strings.Contains(string(data), want[header.Name]) {
			delete(want, header.Name)
		}
	}
	if len(want) > 0 {
		t.Errorf("the context lacks %q", want)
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
