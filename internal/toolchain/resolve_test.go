package toolchain

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"foundry/internal/guest"
	"foundry/internal/toolchain/versions"
	"foundry/state"
)

func resolve(t *testing.T, s *Store, offer Offer, asked string) string {
	t.Helper()
	var requests []versions.Request
	for text := range strings.SplitSeq(asked, "; ") {
		text, orNewer := strings.CutSuffix(text, "+")
		one := request(t, text)
		one.OrNewer = orNewer
		requests = append(requests, one)
	}
	tools, err := s.Resolve(t.Context(), Complete(requests), offer)
	check(t, err)
	var got []string
	for _, tool := range tools {
		got = append(got, fmt.Sprint(tool, " ", tool.Source))
	}
	return strings.Join(got, "; ")
}

func TestWhichToolARequestGets(t *testing.T) {
	packages := map[string][]string{
		"nodejs": {"20.1.0", "22.3.0", "22.9.0", "24.2.0", "25.0.0"}, "go": {"1.20", "1.21.2", "1.23.0"},
		"python": {"3.12.1", "3.13.2", "3.14.0", "3.15.0rc1"}, "jq": {"1.6", "1.7"}, "openjdk": {"21.0.1"},
		"rust": {"1.80.0"}, "uv": {"0.9.0"},
		"maven": {"3.9.0"}, "npm": {"10.0.0"}, "yarn": {"2.4.3", "1.22.22"}, yarnBerry: {"4.5.0", "4.6.0"},
	}
	offer := Offer{Glibc: "2.36", Versions: map[string]string{"node": "20.5.0", "npm": "10.0.0", "python": "3.11.2"}}
	for _, c := range []struct{ asked, want, said string }{
		{"node >=18; npm 10", "node 20.5.0 image; npm 10.0.0 image", ""},
		{"node >=22; npm 10", "node 24.2.0 conda; npm 10.0.0 npm", ""},
		{"node latest", "node 25.0.0 conda", ""},
		{"yarn any", "node 20.5.0 image; yarn 1.22.22 npm", ""},
		{"yarn 4.5.0", "node 20.5.0 image; yarn 4.5.0 npm", ""},
		{"maven any", "java 21.0.1 conda; maven 3.9.0 conda", ""},
		{"python any", "python 3.13.2 conda", ""},
		{"python any; uv any", "python 3.11.2 image; uv 0.9.0 conda", ""},
		{"python >=3.14", "python 3.14.0 conda", ""},
		{"python 3.15.0rc1", "python 3.15.0rc1 conda", ""},
		{"go 1.20.0", "go 1.20 conda", ""},
		{"rust any", "rust 1.80.0 conda", ""},
		{"jq any", "jq 1.6 conda", ""},
		{"node 22.4.1", "node 22.9.0 conda", "no node 22.4.1; the nearest are 20.1.0, 22.3.0, 22.9.0, 24.2.0"},
		{"node 20.4.0", "node 20.5.0 image", "has node 20.5.0: conda-forge has no node 20.4.0"},
		{"node 8", "node 20.5.0 image", "has node 20.5.0: conda-forge has no node 8"},
		{"go 1.21.7", "go 1.21.2 conda", "has go 1.21.2"},
		{"go 1.22.1+", "go 1.23.0 conda", "has go 1.23.0"},
		{"go 1.22.1", "", "FILE asks for go 1.22.1, and the sandbox goes without it"},
		{"nothing 1", "", "conda-forge has no package nothing"},
	} {
		t.Run(c.asked, func(t *testing.T) {
			t.Parallel()
			fake := &fakeInstaller{packages: packages, hasNode: true, unsolvable: "jq==1.7"}
			s := newStore(t, fake)
			equal(t, "the tools", resolve(t, s, offer, c.asked), c.want)
			if said := strings.Join(fake.said, "\n"); !strings.Contains(said, c.said) || c.said == "" && said != "" {
				t.Errorf("it said %q, and should say %q", said, c.said)
			}
			fake.jobs = nil
			equal(t, "the second time", resolve(t, s, offer, c.asked), c.want)
			equal(t, "containers, the second time", len(fake.jobs), 0)
		})
	}
}

func TestWhatCannotBeFetchedIsNamedOnce(t *testing.T) {
	fake := &fakeInstaller{packages: map[string][]string{"nodejs": {"22.3.0"}}}
	s, debian := newStore(t, fake), Offer{Glibc: "2.36"}
	get(t, s, "node 22")
	fake.notReady, fake.jobs = ErrOffline, nil
	equal(t, "offline", resolve(t, s, debian, "node 22; go 1.22; uv latest"), "node 22.3.0 conda")
	equal(t, "with musl", resolve(t, s, Offer{}, "node 22; go any"), "")
	equal(t, "with an old glibc", resolve(t, s, Offer{Glibc: "2.17"}, "node 22"), "")
	equal(t, "containers", len(fake.jobs), 0)
	equal(t, "what it said", fake.said, []string{
		"not fetched: go 1.22, uv latest; no package registry is in reach",
		"the image lacks go, node 22, and foundry adds tools only to an image with glibc 2.28 or later",
		"the image lacks node 22, and foundry adds tools only to an image with glibc 2.28 or later",
	})
}

func TestARegistryThatDoesNotAnswerIsAskedOnceAndStopsNoOther(t *testing.T) {
	fake := &fakeInstaller{packages: map[string][]string{"pnpm": {"9.1.0"}}, hasNode: true, unreachable: "conda.test"}
	offer := Offer{Glibc: "2.36", Versions: map[string]string{"node": "20.5.0"}}
	got := resolve(t, newStore(t, fake), offer, "go 1.22; jq any; pnpm 9")
	equal(t, "the tools", got, "node 20.5.0 image; pnpm 9.1.0 npm")
	equal(t, "containers", len(fake.jobs), 2)
	equal(t, "what it said", fake.said, []string{"not fetched: go 1.22, jq; no package registry is in reach"})
}

func TestOneProjectsOldVersionIsNotAnothersDefault(t *testing.T) {
	fake := &fakeInstaller{packages: map[string][]string{"python": {"2.7.18", "3.6.15", "3.13.2"}}}
	s, debian := newStore(t, fake), Offer{Glibc: "2.36"}
	get(t, s, "python 2.7")
	get(t, s, "python 3.6")
	fake.notReady = ErrOffline
	equal(t, "offline", resolve(t, s, debian, "python any"), "python 3.6.15 conda")
	equal(t, "the latest, offline", resolve(t, s, debian, "python latest"), "python 3.6.15 conda")
	fake.notReady = nil
	equal(t, "online", resolve(t, s, debian, "python any"), "python 3.13.2 conda")
}

func TestThePathAndTheVariables(t *testing.T) {
	tools := []Tool{
		{Name: "java", Version: "21.0.1", Source: FromConda, Package: "openjdk"},
		{Name: "go", Version: "1.22.0", Source: FromImage},
		{Name: "yarn", Version: "4.5.0", Source: FromNPM, Package: yarnBerry},
	}
	equal(t, "the PATH", SearchPath(tools, "/bin"),
		"/foundry/tools/npm/@yarnpkg+cli-dist/4.5.0/bin:/foundry/tools/conda/openjdk/21.0.1/own-bin:/bin")
	equal(t, "the variables", Environment(tools),
		map[string]string{"JAVA_HOME": "/foundry/tools/conda/openjdk/21.0.1/lib/jvm"})

	stored := []Tool{{Name: "go", Source: FromConda}}
	equal(t, "with no C compiler", Offer{}.Environment(stored), map[string]string{"CGO_ENABLED": "0"})
	equal(t, "with one", Offer{Versions: map[string]string{"cc": "12.2.0"}}.Environment(stored), map[string]string{})
}

// printer is an image whose programs print a text.
type printer map[string]string

func (p printer) Run(_ context.Context, cmd guest.Command) (guest.ExitStatus, error) {
	text, found := p[cmd.Args[0]]
	if !found {
		return guest.ExitStatus{}, guest.ErrNoProgram
	}
	_, err := io.WriteString(cmd.Stdout, text)
	return guest.ExitStatus{}, err
}

func TestAnImageIsAskedOnceForEachTool(t *testing.T) {
	home, containers := state.Home(t.TempDir()), 0
	check(t, home.Create())
	image := printer{"getconf": "glibc 2.36", "go": "go version go1.22.3 linux/amd64", "javac": "javac 1.8.0_392"}
	var offer Offer
	for _, names := range [][]string{{"go", "ruby"}, {"ruby"}, {"java", "go"}, {"java", "ruby"}, nil} {
		var err error
		offer, err = Inspect(t.Context(), home, "sha256:1", func(use func(context.Context, Runner) error) error {
			containers++
			return use(t.Context(), image)
		}, names...)
		check(t, err)
	}
	equal(t, "containers", containers, 2)
	equal(t, "the offer", offer, Offer{
		Version: offerVersion, Glibc: "2.36", Versions: map[string]string{"go": "1.22.3", "java": "8.0", "ruby": ""},
	})
}
