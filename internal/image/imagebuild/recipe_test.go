package imagebuild

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"foundry/internal/project/fileset"
)

func TestTheContextHoldsWhatTheDockerfileCopies(t *testing.T) {
	dir := t.TempDir()
	err := os.CopyFS(dir, fstest.MapFS{
		"outside": {}, "app/.dockerignore": {Data: []byte("*.log\n.*\n")},
		"app/a.json": {}, "app/b c.json": {}, "app/debug.log": {}, "app/src/main.go": {},
	})
	if err != nil {
		t.Fatal(err)
	}
	const all = "a.json,b c.json,src/main.go,"
	for dockerfile, want := range map[string]string{
		"RUN true\n# COPY . /":                        "",
		"COPY --chown=1 --from=earlier src /":         "",
		"COPY ../outside /":                           "",
		"copy --chown=1 ./src/ /src":                  "src/main.go,",
		"ADD *.json *.log /":                          "a.json,b c.json,",
		`COPY ["b c.json", "/"]`:                      "b c.json,",
		"COPY a.json \\\r\n # note\r\n  /src /to\r\n": "a.json,src/main.go,",
		"COPY . .":     all,
		"COPY $FILE /": all,

		"COPY a.js\\\non /":               "a.json,",
		"ONBUILD COPY src /src\nONBUILD":  "src/main.go,",
		"RUN <<EOF\nadd src here\nEOF":    "",
		"COPY <<EOF /a\nCOPY . /\nEOF":    "",
		"RUN <<EOF\nthe end is missing":   all,
		`COPY [1, "not a list of names"]`: all,

		"RUN --mount=target=/in true":                              all,
		"RUN --mount=type=bind,src=src,target=/in true":            "src/main.go,",
		"RUN --mount=type=cache,target=/c --mount=from=other true": "",
		"COPY --link --parents **/*.go /":                          all,
		"COPY <<\"EOF\" a.json /to/\ntext\nEOF":                    "a.json,",
	} {
		recipe := Recipe{Context: "app", Inline: "FROM base\n" + dockerfile}
		packed, err := recipe.Pack(t.Context(), fileset.Folder{Path: dir})
		if err != nil {
			t.Fatal(err)
		}
		if got := names(t, packed.Tar); got != want+DockerfileName {
			t.Errorf("%q: got %s, want %s", dockerfile, got, want)
		}
	}
}

func TestADockerfilesOwnIgnoreFileComesFirst(t *testing.T) {
	dir := t.TempDir()
	err := os.CopyFS(dir, fstest.MapFS{
		"Dockerfile": {Data: []byte("FROM base\nCOPY a b /")}, "a": {}, "b": {},
		".dockerignore": {Data: []byte("a")}, "Dockerfile.dockerignore": {Data: []byte("b")},
	})
	packed, packErr := Recipe{Context: ".", Dockerfile: "Dockerfile"}.Pack(t.Context(), fileset.Folder{Path: dir})
	if err := errors.Join(err, packErr); err != nil || names(t, packed.Tar) != "a,"+DockerfileName {
		t.Error(names(t, packed.Tar), err)
	}
}

func names(t *testing.T, data []byte) string {
	var names []string
	for archive := tar.NewReader(bytes.NewReader(data)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return strings.Join(names, ",")
		} else if err != nil {
			t.Fatal(err)
		}
		names = append(names, header.Name)
	}
}
