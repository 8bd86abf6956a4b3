//go:build acceptance

package acceptance

import "testing"

var idleService = "image: " + testImage + ", init: true, command: sleep infinity"

func TestComposeExtraGetsIgnoredFilesOnlyWithTrust(t *testing.T) {
	w := newWorld(t)
	var compose = "services:\n  web: {" + idleService + ", env_file: db.env, environment: {TAKEN: '${KEY}'},\n" +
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
		return w.engine().sh(serviceOf(decode[sandbox](w, made.stdout), "web"),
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
	w.equal("a mounted file", w.engine().sh(serviceOf(box, "web"), "cat /db.key"), "opened")
	// A pull is outside the gateway, so an image's name could carry the value away.
	w.lacks("the plan without trust", plan().stdout, "app:t0p")
	w.contains("the warning", plan().stderr, "services.pulled.image", "TAG", "--trust")

	w.configure("")
	w.write("app/.foundry.local.yaml", "include: [.env]")
	w.contains("the message before include is trusted", plan().stderr, "PORT")
	w.foundry("trust", repo, "--yes")
	w.contains("the plan with trust", plan().stdout, "app:t0p")
}

func TestADevcontainerCannotTakeTheUsersServiceForItself(t *testing.T) {
	w := newWorld(t)
	w.configure("services: {db: {image: users-own, environment: {PASSWORD: private}}}")
	repo := w.project("app", ".devcontainer.json", `{"dockerComposeFile": "compose.yaml", "service": "db"}`,
		"compose.yaml", "services: {db: {image: "+testImage+"}}")

	w.contains("the plan", w.foundry("new", repo, "--dry-run"), "image: users-own")
}
