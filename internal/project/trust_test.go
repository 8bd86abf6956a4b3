package project

import (
	"path/filepath"
	"strings"
	"testing"

	"foundry/internal/config"
	"foundry/internal/fault"
)

// Stored grants are hashes of the items' keys and values, so these tests compare them letter for letter.

func TestADevcontainersBuildWaitsForTrustInWhatItCopies(t *testing.T) {
	f := newFixture(t, files{
		devcontainerFile: `{"build": {"dockerfile": "Dockerfile", "args": {"V": "1"}}, "postCreateCommand": "make"}`,

		".devcontainer/Dockerfile": "FROM base\nCOPY tool /tool\n",
		".devcontainer/tool":       "one",
	})
	p := f.read()
	f.equal("the image without trust", p.Image, "")
	f.equal("the commands without trust", len(p.Create), 0)
	f.wantSaid("would run outside the gateway")
	f.wantSaid("are left out with the image")

	f.equal("the items", f.trust(), []string{`build: .devcontainer/Dockerfile V="1"`})
	p = f.read()
	f.equal("whether the image is built", strings.HasPrefix(p.Image, "foundry-sandbox:project-"), true)
	f.equal("the commands", len(p.Create), 1)
	f.equal("the commit that it is built from", p.Setup.Commit, f.in.Tree.Commit)
	f.equal("whether a trusted build counts as merely named", p.RepositoryNamedImage(), false)

	f.commit(files{"README": "other"})
	f.equal("the image after a commit that the build doesn't see", f.read().Image, p.Image)
	f.commit(files{".devcontainer/tool": "two"})
	f.equal("the image after a copied file has changed", f.read().Image, "")
}

func TestARepositorysServiceIsBuiltOnlyWithTrustAndTheUsersWithout(t *testing.T) {
	f := newFixture(t, files{
		config.ProjectFile: "services: {api: {build: .}, web: {image: web, depends_on: [api]}, db: {image: db}}",
		"Dockerfile":       "FROM base\n",
	})
	f.configure("services: {mine: {build: .}}")
	f.write(files{"../.config/foundry/Dockerfile": "FROM base\n"})
	f.equal("the services without trust", serviceNames(f.read()), "db mine")
	f.wantSaid("are left out too: web")
	f.equal("the first item", f.trust()[0], "services.api.build: Dockerfile")
	f.equal("the services with trust", serviceNames(f.read()), "api db mine web")
}

func TestAnImageNamedWithAnIncludedValueWaitsForTrust(t *testing.T) {
	f := newFixture(t, files{
		config.ProjectFile: `services: {db: {image: "db:${TAG}"}}`, ".gitignore": ".env", ".env": "TAG=private",
	})
	f.configure("include: [.env]")
	f.equal("the services without trust", serviceNames(f.read()), "")
	f.wantSaid("which its registry would learn")
	f.equal("the items", f.trust(), []string{"services.db.image: a name with TAG from your included files"})
	f.equal("the image with trust", f.read().Setup.Services[0].Image, "db:private")
}

func TestALongEnvValueReachesAnImagesNameOnlyWithTheFlag(t *testing.T) {
	f := newFixture(t, files{config.ProjectFile: `services: {db: {image: "db:${TAG}"}}`})
	f.in.Env = map[string]string{"TAG": "16"}
	f.equal("the image with a short value", f.read().Setup.Services[0].Image, "db:16")
	f.in.Env["TAG"] = "long-enough-for-a-secret"
	f.wantRefusal(fault.Refused, "puts the value of --env TAG into the name of an image")
	f.trustAll = true
	f.equal("the image with --trust", f.read().Setup.Services[0].Image, "db:long-enough-for-a-secret")
}

func TestPackagesWaitForTrustInAnImageThatTheRepositoryNames(t *testing.T) {
	for name, committed := range map[string]files{
		"config":       {config.ProjectFile: "image: theirs"},
		"devcontainer": {devcontainerFile: `{"image": "theirs"}`},
		"compose": {
			devcontainerFile:             `{"dockerComposeFile": "compose.yaml", "service": "app"}`,
			".devcontainer/compose.yaml": "services: {app: {image: theirs}}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, committed)
			f.configure("packages: [jq]")
			f.equal("the packages without trust", f.read().Setup.Packages, []string(nil))
			f.wantSaid("would install the packages outside the gateway")

			f.in.Image = "mine"
			f.equal("the packages in the user's image", f.read().Setup.Packages, []string{"jq"})

			f.in.Image = ""
			f.equal("the items", f.trust(), []string{"packages: installed by the image theirs"})
			f.equal("the packages with trust", f.read().Setup.Packages, []string{"jq"})
		})
	}
}

func TestARepositorysServicesShareTheLimitsUntilTrusted(t *testing.T) {
	f := newFixture(t, files{config.ProjectFile: "services: {a: {image: a}, b: {image: b}}"})
	f.configure("services: {mine: {image: mine}}")
	memory := func() (each []int64) {
		for _, service := range f.read().Setup.Services {
			each = append(each, service.Limits(f.in.Limits).Memory>>30)
		}
		return each
	}
	f.equal("the GiB without trust", memory(), []int64{2, 2, 4})
	f.wantSaid("2 services share one sandbox's limits")
	f.equal("the items", f.trust(), []string{"services: each with the sandbox's limits on memory, CPUs and processes"})
	f.equal("the GiB with trust", memory(), []int64{4, 4, 4})
}

func TestARepositorysPortsWaitForTrustWithoutANetwork(t *testing.T) {
	f := newFixture(t, files{devcontainerFile: `{"forwardPorts": [3000]}`})
	f.configure(`services: {mine: {image: mine, ports: ["5432:5432"]}}`)
	f.equal("the forwards with a network", f.read().Setup.Forwards, []uint16{5432, 3000})
	f.equal("the items with a network", f.trust(), []string(nil))

	f.configure(`{network: {mode: none}, services: {mine: {image: mine, ports: ["5432:5432"]}}}`)
	f.in.Offline = true
	f.equal("the forwards without trust", f.read().Setup.Forwards, []uint16{5432})
	f.wantSaid("the repository's ports are not forwarded")
	f.equal("the items", f.trust(), []string{"ports: forwarded to the host, even in the network mode none"})
	f.equal("the forwards with trust", f.read().Setup.Forwards, []uint16{5432, 3000})
}

func TestAComposeFileInTheCheckoutReadsUntrackedFilesOnlyWithTrust(t *testing.T) {
	f := newFixture(t, files{
		"compose.yaml": `services: {db: {image: db, environment: {PASSWORD: "${PASSWORD:-unset}"}}}`,
		".gitignore":   ".env", ".env": "PASSWORD=private",
	})
	f.in.ComposeExtra = []string{filepath.Join(f.checkout, "compose.yaml")}
	password := func() string { return f.read().Setup.Services[0].Env["PASSWORD"] }
	f.equal("the value without trust", password(), "unset")
	f.wantSaid("asks for files that git doesn't track: .env")
	f.trustAll = true
	f.equal("the value with trust", password(), "private")

	f.trustAll = false
	f.configure("include: [.env]")
	f.equal("the value from an included file", password(), "private")
}

func TestABrokenDevcontainerIsAWarningWhenListingItems(t *testing.T) {
	f := newFixture(t, files{devcontainerFile: `{"image": `})
	f.equal("the items", f.trust(), []string(nil))
	f.wantSaid(devcontainerFile)
}
