//go:build acceptance

package acceptance

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestAWebProjectWithPostgreSQLRunsTwiceAtOnce(t *testing.T) {
	w := newWorld(t)
	check(t, os.CopyFS(w.path("shop"), os.DirFS("testdata/shop")))
	repo := w.project("shop")
	w.setenv("FOUNDRY_IMAGE", "")
	w.setenv("DB_PASSWORD", "the host's, which the file must not see")
	shop := func(name, method, item string) string {
		var r result
		url := "http://" + w.hostAddress(name, 3000) + "/" + item
		w.eventually("the shop in "+name, func() bool {
			r = w.run("curl", "-fsS", "-X", method, url)
			return r.code == 0
		})
		return r.stdout
	}

	making := w.start(w.command(w.bin, "new", repo, "--name", "two", "--network", "none", "--trust"))
	one := w.create(repo, "--name", "one", "--compose-profile", "tools")
	if r := making.wait(); r.code != 0 {
		t.Fatal(r)
	}
	two := w.status("two")

	for _, name := range []string{"one", "two"} {
		w.equal("the tests in "+name, w.sh(name, "cat created.log"), "passed")
	}
	w.equal("the first shop", shop("one", "POST", "jam"), "jam tea")
	w.equal("the second shop", shop("two", "POST", "oil"), "oil tea")
	host, port, _ := strings.Cut(w.hostAddress("two", 5433), ":")
	w.equal("the database from the host", w.with("PGPASSWORD", "letmein").in("shop").must("node", "-e",
		`require("./db")("select min(name) from items", ...process.argv.slice(1)).then(rows => console.log(rows[0]))`,
		host, port), "oil")
	w.equal("a profile's service, without the proxy",
		w.sh("one", "curl -fsS admin:8000/shop.env | head -n 1"), "PGHOST=db")
	w.equal("the profile's service elsewhere",
		w.must("docker", "ps", "-aq", "--filter", "name="+serviceOf(two, "admin")), "")
	w.contains("compose's view", w.must(w.tool("docker-compose"), "-f", one.ComposeFile, "ps", "--services"),
		"admin", "db", "dev")

	// A service has no route and no proxy, and can change neither its files nor the worktree.
	admin := serviceOf(one, "admin")
	w.equal("a service's confinement", w.engine().sh(admin, `
		touch /site/new 2>/dev/null || echo read-only; env | grep -ci proxy
		python3 -c 'import socket; socket.socket(socket.AF_INET, socket.SOCK_RAW, 1)' 2>/dev/null || echo no-raw
		curl -s -o /dev/null app:3128 || echo no-proxy`), "read-only\n0\nno-raw\nno-proxy")
	const networking = "{{len .NetworkSettings.Networks}} {{.HostConfig.Dns}}"
	w.equal("a service's networks", w.must("docker", "inspect", "-f", networking, admin), "1 [127.0.0.2]")

	w.sh("one", "echo kept >node_modules/file")
	w.equal("the volume's files on the host", w.must("ls", one.Worktree+"/node_modules"), "")
	w.foundry("stop", "one")
	w.equal("what runs after stop", w.must("docker", "ps", "-q", "--filter", "name="+serviceOf(one, "")), "")
	w.must("docker", "rm", "-v", one.Container)
	w.foundry("start", "one")
	w.equal("the data after a repair", shop("one", "GET", "")+" "+w.sh("one", "cat node_modules/file"), "jam tea kept")

	w.engine().kill(serviceOf(two, "db"))
	w.equal("the status without a database", w.status("two").Status, "degraded")
	w.foundry("start", "two")
	w.equal("the data after a crash", shop("two", "GET", ""), "oil tea")

	w.foundry("fork", "two", "--name", "three")
	w.equal("the data of a fork", shop("three", "GET", ""), "tea")
	w.foundry("destroy", "three", "--purge")

	w.contains("destroy's message", w.try("destroy", "two").stderr, "volumes", "not kept")
	w.foundry("restore", "two")
	w.equal("the data after restore", shop("two", "GET", ""), "tea")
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
