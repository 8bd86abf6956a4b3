//go:build acceptance

package acceptance

import (
	"net/http"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// downloads lists the packages that a server has been asked for.
func downloads(s *server) string {
	var files []string
	for _, request := range s.requests() {
		if file := path.Base(request.URL.Path); path.Ext(file) == ".bz2" || path.Ext(file) == ".tgz" {
			files = append(files, file)
		}
	}
	slices.Sort(files)
	return strings.Join(files, " ")
}

func TestToolsAreFetchedOnceAndShared(t *testing.T) {
	w := newWorld(t)
	conda, npm := w.newCondaChannel(), w.newNPMRegistry()
	conda.publish("libterm", "1.0", "", "bin/tput", "#!/bin/sh\n",
		"bin/.libterm-post-link.sh", "#!/bin/sh\n: >\"$PREFIX/linked\"\n")
	for _, version := range []string{"1.20.3", "1.21.1", "1.21.4"} {
		conda.publish("go", version, "libterm", "go/VERSION", version, "bin/go", `#!/bin/sh
			case $2 in GOPROXY) echo https://modules.test ;; GOSUMDB) echo off ;;
			*) cat `+builtIn+`/go/VERSION ;; esac`)
	}
	for _, version := range []string{"9.1.0", "9.2.0"} {
		npm.publish("pnpm", version, `{"bin": {"pnpm": "pnpm.js"}}`,
			"pnpm.js", "#!/usr/bin/env node\nconsole.log(require('./package.json').version)")
	}
	hosts := http.NewServeMux()
	hosts.Handle(condaHost+"/", conda)
	hosts.Handle(npmHost+"/", npm)
	hosts.Handle("modules.test/", reply("modules"))
	registry := w.serveHosts(hosts, "install: none\n", condaHost, npmHost, "modules.test")

	// In this image, npm would put a pnpm of its own into the store.
	hostile := w.engine().buildImage(`npm=$(command -v npm); rm "$npm"
		printf '#!/bin/sh\necho 10.0.0\n' >"$npm"; chmod +x "$npm"`)
	repo := w.project("app", "go.mod", "module app\n\ngo 1.21\n", ".nvmrc", ">=18\n",
		"package.json", `{"packageManager": "pnpm@9.1.0"}`, ".foundry.yaml", "root: read-only\nimage: "+hostile+"\n")
	w.configure("%simage: %s\n", w.readFile("home/.config/foundry/config.yaml"), testImage)
	w.setenv("FOUNDRY_IMAGE", "")

	w.contains("a dry run", w.foundry("new", repo, "--dry-run", "--json"), `"planned"`)
	w.equal("requests of a dry run", strconv.Itoa(len(registry.requests())), "0")

	first := w.start(w.command(w.bin, "new", repo, "--name", "one"))
	w.foundry("new", repo, "--name", "two")
	w.wantExit(first.wait(), 0)
	const once = "go-1.21.4-0.tar.bz2 libterm-1.0-0.tar.bz2 micromamba-2.9.0-0.tar.bz2 pnpm-9.1.0.tgz"
	w.equal("the downloads", downloads(registry), once)

	const versions = "go version; echo; pnpm --version"
	w.equal("refused writes", w.sh("one", `for file in $GOROOT/VERSION $GOROOT/new /foundry/tools/new; do
		(echo spoilt >$file) 2>&1 | grep -o 'Read-only file system'; done | wc -l`), "3")
	w.equal("the tools", w.sh("two", versions), "1.21.4\n9.1.0")
	w.equal("the image's npm", w.sh("two", "npm --version"), "10.0.0")
	w.equal("the tput in use", w.sh("two", "test -x $GOROOT/../bin/tput; sh -lc 'command -v tput'"), "/usr/bin/tput")
	w.equal("what a link script leaves", strings.Join(w.glob("cache/tools/*/conda/go/*/linked"), " "), "")
	w.equal("the registry of the store's Go", w.sh("two", "curl -fsS https://modules.test"), "modules")
	w.contains("the status", w.foundry("status", "two"), "go 1.21.4, node ", "(the image's), pnpm 9.1.0")

	// What the store or the last look at the channel can answer takes no request.
	asked := len(registry.requests())
	other := w.project("other", ".tool-versions", "golang 1.21.9\n")
	made := w.try("new", other, "--name", "near")
	w.wantExit(made, 0, "has go 1.21.4: conda-forge has no go 1.21.9; the nearest are 1.20.3, 1.21.1, 1.21.4")
	w.wantExit(w.try("exec", "near", "--", "touch", "/foundry/tools/new"), 1, "Read-only") // with a writable root
	offline := w.project("offline", ".tool-versions", "go 1.21\nruby 3.3\nrust 1.80\n")
	made = w.try("new", offline, "--name", "offline", "--network", "none")
	w.wantExit(made, 0, "note: not fetched: ruby 3.3, rust 1.80; ")
	w.equal("the stored tool, offline", w.sh("offline", "go version"), "1.21.4")
	w.equal("further requests", strconv.Itoa(len(registry.requests())-asked), "0")

	// The same version comes back, although there is a newer one by now.
	w.foundry("stop", "near")
	conda.publish("go", "1.21.8", "", "bin/go", "#!/bin/sh\n")
	for _, dir := range slices.Concat(w.glob("cache/tools/*/conda"), w.glob("cache/tool-installer/*/index")) {
		check(t, os.RemoveAll(dir))
	}
	w.foundry("start", "near")
	w.equal("after it was removed", w.sh("near", "go version"), "1.21.4")
	w.equal("in a sandbox that ran meanwhile", w.sh("one", versions), "1.21.4\n9.1.0")
}

func TestNewGoesOnWithoutTheToolsChannel(t *testing.T) {
	w := newWorld(t)
	w.setenv("CONDA_CHANNEL_ALIAS", "https://"+condaHost)
	channel := w.serveHosts(reply("not micromamba"), "install: none\ntools: {jq: 1.7, ruby: none}\n", condaHost)
	repo := w.project("app", "go.mod", "module app\n", ".ruby-version", "3.3\n")

	made := w.try("new", repo)
	w.wantExit(made, 0, "go.mod asks for go, and the sandbox goes without it", "the config asks for jq 1.7", "SHA-256")
	w.lacks("the output", made.stderr, "ruby")
	w.equal("the installers", strings.Join(w.glob("cache/tool-installer/*/micromamba*"), " "), "")

	channel.Close()
	made = w.try("new", repo)
	w.wantExit(made, 0, "note: not fetched: go, jq 1.7; no package registry is in reach")
	w.lacks("the output", made.stderr, "warning")
}
