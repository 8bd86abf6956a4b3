//go:build acceptance

package acceptance

import (
	"net/http"
	"testing"
)

func TestAProjectsRegistryBeatsTheUsersAsOnTheHost(t *testing.T) {
	w := newBareWorld(t)
	w.write("home/.npmrc", "registry=https://user.test/npm/\n@shop:registry=https://scope.test/\n"+
		"//user.test/npm/:_authToken=the-users-token\n")
	repo := w.repo("app")
	w.write("app/.npmrc", "registry=https://project.test/\n")
	w.write("app/.yarnrc.yml", "npmRegistryServer: https://project.test/\n")
	w.write("app/package.json", "{}")
	w.in(repo).must("sh", "-ec", "git add .; git commit -qm registry")
	box := w.create(repo)

	const ask = "npm config get registry; npm config get @shop:registry; cd /; npm config get registry"
	const want = "https://project.test/\nhttps://scope.test/\nhttps://user.test/npm/"
	w.equal("on the host", w.in(repo).must("sh", "-ec", ask), want)
	w.equal("inside", w.sh(box.Name, ask), want)
	w.equal("the variable that would beat .yarnrc.yml", w.sh(box.Name, "echo $YARN_NPM_REGISTRY_SERVER"), "")
	w.equal("files with the token", w.run("grep", "-rlD", "skip", "the-users-token", string(w.home)).stdout, "")
}

func TestYarnInstallsWhatALockFileNamesByYarnsAlias(t *testing.T) {
	w := newBareWorld(t)
	w.write("package/package.json", `{"name": "tiny", "version": "1.0.0"}`)
	w.write("package/index.js", `console.log("installed")`)
	w.must("sh", "-ec", "mkdir -p files/npm/tiny/-; tar -czf files/npm/tiny/-/tiny-1.0.0.tgz package")
	registry := w.serveHosts(http.FileServer(http.Dir(w.path("files"))), "", "mirror.test")
	w.write("home/.npmrc", "registry=https://mirror.test/npm/\n")
	repo := w.repo("app")
	w.write("app/package.json", `{"dependencies": {"tiny": "1.0.0"}}`)
	w.write("app/yarn.lock", "# yarn lockfile v1\n\ntiny@1.0.0:\n  version \"1.0.0\"\n"+
		"  resolved \"https://registry.yarnpkg.com/tiny/-/tiny-1.0.0.tgz\"\n")
	w.in(repo).must("sh", "-ec", "git add .; git commit -qm yarn")
	box := w.create(repo, w.toolMount("yarn"))

	const install = `/opt/tools/bin/yarn install --frozen-lockfile >&2; node -e 'require("tiny")'`
	w.equal("the package", w.sh(box.Name, install), "installed")
	w.equal("the variables", w.sh(box.Name, "echo $COREPACK_NPM_REGISTRY $YARN_NPM_REGISTRY_SERVER"),
		"https://mirror.test/npm https://mirror.test/npm")
	w.foundry("deny", box.Name, "group:registries")
	w.wantBlocked(box, registry, "curl -sS https://registry.yarnpkg.com/tiny", "403")
}
