//go:build acceptance

package acceptance

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheManualsExampleForATeam(t *testing.T) {
	const page = "teams.md"
	w := newWorld(t)
	payments := w.serveTLS(reply("paid"), "api.payments.example")
	w.configure("network: {connect_to: {api.payments.example: %q}}", payments.addr())
	shop := w.in(w.project("shop", "services/api/main.txt", "", "deploy/prod.txt", ""))
	shop.must("bash", "-ec", w.example(page, "Start the file", "sh"))
	started := w.readFile("shop/.foundry.yaml")
	w.contains("the first file", started, "# What this project's", "\n    - deploy\n", "\n  memory: 4g\n")
	w.wantExit(shop.try("init"), 1, "already exists")
	w.equal("the file after a second init", w.readFile("shop/.foundry.yaml"), started)

	type made struct {
		Untrusted   []struct{ Value, Status string }
		Uncommitted []string `json:"uncommitted_settings"`
		Credentials []string
	}
	plan := func() string {
		got := decode[made](w, shop.foundry("new", "services/api", "--dry-run", "--json"))
		for i, item := range got.Untrusted {
			got.Untrusted[i].Value, _, _ = strings.Cut(item.Value, ",")
		}
		return fmt.Sprint(got.Untrusted, got.Uncommitted)
	}
	w.write("shop/.foundry.yaml", w.example(page, "The repository's settings", "yaml"))
	w.write("shop/services/api/.foundry.yaml", w.example(page, "A package's settings", "yaml"))
	w.equal("what is left out before the commit", plan(), "[] [.foundry.yaml services/api/.foundry.yaml]")
	shop.must("sh", "-ec", "git add .; git commit -qm settings")
	w.equal("what is left out before trust", plan(),
		`[{docs.payments.example new} {{env: "PAYMENTS_KEY" new} {geo.example.com new}] []`)

	joined := shop.with("PAYMENTS_KEY", "a-key-of-the-shop").
		must("bash", "-ec", w.example(page, "Joining the project", "sh"))
	w.contains("what the example prints", joined, "api\ntest")
	w.contains("the sandbox", w.sh("api", "ls tmp; echo $PAYMENTS_KEY"), "uploads", "placeholder")
	w.wantExit(w.try("exec", "api", "--", "terraform", "apply"), 126, "only CI deploys")
	w.wantExit(w.try("exec", "api", "--", "make", "release"), 126, "only CI releases")
	w.contains("its rules", w.foundry("status", "api", "--json"), "docs.payments.example", "geo.example.com")
	w.equal("the credentials of someone without the key",
		fmt.Sprint(decode[made](w, shop.foundry("new", ".", "--dry-run", "--json")).Credentials), "[]")
	const pay = `curl -sS -H "Authorization: Bearer $PAYMENTS_KEY" https://api.payments.example`
	w.equal("a request with the key", w.sh("api", pay), "paid")
	w.foundry("refresh-credentials", "api")
	w.contains("a request after the key is gone", w.sh("api", pay), "had no value")
	w.equal("the requests that arrived", fmt.Sprint(len(payments.requests())), "1")

	shop.foundry("config", "add", "--project", "network.allow", "uploads.example.org")
	shop.git("commit", "-qam", "another host")
	_, shown, _ := strings.Cut(w.example(page, "When the settings change", "console"), "asks for:\n")
	shown, _, _ = strings.Cut(shown, "Grant 3")
	w.wantExit(shop.try("trust"), 2, shown, "grant 3 settings")

	w.contains("the list", w.foundry("trust", "--list"), w.path("shop"), "geo.example.com")
	w.lacks("the list", w.foundry("trust", "--list"), "uploads.example.org")
	shop.foundry("trust", "--revoke")
	w.equal("the list after --revoke", w.foundry("trust", "--list", "--json"), "[]")
}
