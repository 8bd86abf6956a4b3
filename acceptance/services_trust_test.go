//go:build acceptance

package acceptance

import (
	"fmt"
	"strings"
	"testing"
)

const idleService = "image: " + testImage + ", init: true, command: sleep infinity"

func (w *world) lacks(what, got string, unwanted ...string) {
	w.t.Helper()
	for _, text := range unwanted {
		if strings.Contains(got, text) {
			w.t.Errorf("%s holds %q:\n%s", what, text, got)
		}
	}
}

func TestComposeExtraGetsIgnoredFilesOnlyWithTrust(t *testing.T) {
	w := newWorld(t)
	const compose = "services:\n  web: {" + idleService + ", env_file: db.env, environment: {TAKEN: '${KEY}'},\n" +
		"    volumes: ['.:/app', './.git/config:/config']}\n  pulled: {image: 'app:v${KEY}', profiles: [pull]}\n"
	repo := w.project("app", "compose.yaml", compose, ".gitignore", ".env\nnotes/\n", "page.txt", "tracked-page",
		".env", "KEY=private-key", "notes/todo", "private-note")
	w.write("app/db.env", "PASSWORD=private-password")
	w.in("app").git("config", "remote.backup.token", "private-token")
	extra := []string{"new", repo, "--compose-extra", repo + "/compose.yaml"}
	look := func(flags ...string) (seen, said string) {
		made := w.try(append(append(extra, "--json"), flags...)...)
		if made.code != 0 {
			t.Fatal(made)
		}
		return w.must("docker", "exec", serviceOf(decode[sandbox](w, made.stdout), "web"), "sh", "-c",
			"env; cat /app/page.txt /app/.env /app/db.env /app/notes/todo /config 2>/dev/null || true"), made.stderr
	}
	plan := func() string { return w.foundry(append(extra, "--dry-run", "--compose-profile", "pull")...) }

	seen, said := look()
	w.contains("the service without trust", seen, "tracked-page")
	w.lacks("the service without trust", seen, "private-")
	w.contains("the warning", said, ".env", "--trust")
	w.lacks("the plan without trust", plan(), "private-")

	seen, _ = look("--trust")
	w.contains("the service with trust", seen, "TAKEN=private-key", "PASSWORD=private-password", "private-note")
	w.contains("the next plan", plan(), "app:vprivate-key")
	w.project("app", "compose.yaml", compose+"  more: {image: 'other:v${KEY}'}\n", ".gitignore", ".env\ndb.env\nnotes/")
	w.lacks("the plan after the file changed", plan(), "private-")
}

func TestYourOwnComposeFileInACheckoutReadsYourNewFiles(t *testing.T) {
	w := newWorld(t)
	repo := w.project("app", ".gitignore", ".env\nmine.yaml\n", ".env", "KEY=private-key", "mine.yaml",
		"services: {web: {image: web, env_file: new.env, environment: {TAKEN: '${KEY}'}}}")
	w.write("app/new.env", "NEW=untracked-value")

	plan := w.foundry("new", repo, "--dry-run", "--compose-extra", repo+"/mine.yaml")

	w.contains("the plan", plan, "untracked-value")
	w.lacks("the plan", plan, "private-key")
}

func TestIncludedFilesReachTheProjectsSettings(t *testing.T) {
	w := newWorld(t)
	repo := w.project("app", ".gitignore", ".env\n*.key\n.foundry.local.yaml\n",
		".env", "PORT=8123\nTAG=t0p", "db.key", "opened",
		".devcontainer.json", `{"dockerComposeFile": "compose.yaml", "service": "app"}`, "compose.yaml", `
services:
  app: {env_file: .env}
  web: {`+idleService+`, ports: ["${PORT}:${PORT}"], volumes: [./db.key:/db.key]}
  pulled: {image: "app:${TAG}", profiles: [pull]}`)
	plan := func() result { return w.try("new", repo, "--dry-run", "--compose-profile", "pull") }

	failed := decode[failure](w, w.try("new", repo, "--json").stdout)
	w.contains("the message without include", failed.Error.Message, "compose.yaml", "PORT")

	w.configure("include: [.env, '*.key']")
	box := w.create(repo)
	w.hostAddress(box.Name, 8123)
	w.equal("the variable of an env_file", w.sh(box.Name, "echo $PORT"), "8123")
	w.equal("a mounted file", w.must("docker", "exec", serviceOf(box, "web"), "cat", "/db.key"), "opened")
	// A pull is outside the gateway, so an image's name could carry the value away.
	w.lacks("the plan without trust", plan().stdout, "app:t0p")
	w.contains("the warning", plan().stderr, "services.pulled.image", "TAG", "--trust")

	w.configure("")
	w.write("app/.foundry.local.yaml", "include: [.env]")
	w.contains("the message before include is trusted", plan().stderr, "PORT")
	w.foundry("trust", repo, "--yes")
	w.contains("the plan with trust", plan().stdout, "app:t0p")
}

func TestARepositorysServicesStayWithinTheUsersLimits(t *testing.T) {
	w := newWorld(t)
	w.configure("%s", "resources: {memory: 900m, cpus: 0.9, pids: 900}\nnetwork: {mode: none}\n"+
		"services: {db: {"+idleService+", environment: {OWNER: user}, ports: [5432]}}")
	repo := w.project("app", ".foundry.yaml", "git: {timeout: 99h}\nservices:\n"+
		"  db: {"+idleService+", environment: {OWNER: repository}}\n"+
		"  a: {"+idleService+", container_name: db, ports: ['5432:1', 8000]}\n"+
		"  b: {"+idleService+", mem_limit: 64g}\n"+
		"  c: {"+idleService+", mem_limit: 100m, cpus: 0.000000000001}\n")
	inspect := func(box sandbox, service, format string) string {
		return w.must("docker", "inspect", "-f", format, serviceOf(box, service))
	}
	limits := func(box sandbox, service string) string {
		return inspect(box, service, "{{with .HostConfig}}{{json .Memory}} {{json .PidsLimit}}{{end}}")
	}
	ports := func(box sandbox) string {
		return fmt.Sprint(decode[[]struct{ Sandbox int }](w, w.foundry("ports", box.Name, "--json")))
	}

	box := w.create(repo)
	w.contains("the user's service", inspect(box, "db", "{{.Config.Env}}"), "OWNER=user")
	w.lacks("another service's names",
		inspect(box, "a", "{{range .NetworkSettings.Networks}}{{json .Aliases}}{{end}}"), `"db"`)
	for service, want := range map[string]string{
		"a": fmt.Sprint(400<<20, 300), "b": fmt.Sprint(400<<20, 300), "c": fmt.Sprint(100<<20, 300),
		"db": fmt.Sprint(900<<20, 900),
	} {
		w.equal("the limits of "+service, limits(box, service), want)
	}
	if cpus := inspect(box, "c", "{{json .HostConfig.NanoCpus}}"); cpus == "0" {
		t.Error("a tiny share of a CPU became no limit")
	}
	w.equal("the host's ports", ports(box), "[{5432}]")
	w.equal("git's time limit", w.in("app").foundry("config", "get", "git.timeout"), "1m")

	w.foundry("trust", repo, "--yes")
	box = w.create(repo)
	w.contains("the service with trust", inspect(box, "db", "{{.Config.Env}}"), "OWNER=repository")
	w.equal("the limits with trust", limits(box, "b"), fmt.Sprint(900<<20, 900))
	w.contains("the host's ports with trust", ports(box), "{8000}")
	w.equal("git's time limit with trust", w.in("app").foundry("config", "get", "git.timeout"), "99h")
}

func TestADevcontainerCannotTakeTheUsersServiceForItself(t *testing.T) {
	w := newWorld(t)
	w.configure("services: {db: {image: users-own, environment: {PASSWORD: private}}}")
	repo := w.project("app", ".devcontainer.json", `{"dockerComposeFile": "compose.yaml", "service": "db"}`,
		"compose.yaml", "services: {db: {image: "+testImage+"}}")

	w.contains("the plan", w.foundry("new", repo, "--dry-run"), "image: users-own")
}
