//go:build acceptance

package acceptance

import (
	"strings"
	"testing"
)

func TestKeysThatAnEarlierVersionStoredAreRemoved(t *testing.T) {
	w := newWorld(t)
	const vault = `
{"version":1,"key":"SALT"}
{"version":1,"token":"REDACTED_KEY_0123456789ab","value":"sk-stored-key"}
{"version":1,"token":"REDACTED_EMAIL_0123456789ab","value":"ada@example.com"}`
	w.repo("app")
	w.unpackHome(1)
	live := w.write("foundry/sandboxes/kept/redacted.jsonl", vault)
	shared := w.write("foundry/run/redacted.jsonl", vault)
	w.write("old/records/redacted.jsonl", vault)
	archive := w.must("find", w.home.Path("trash"), "-name", "work.tar.gz")
	w.must("sh", "-ec", `gzip -d "$0.gz"; tar -rf "$0" -C "$1" records/redacted.jsonl; gzip "$0"`,
		strings.TrimSuffix(archive, ".gz"), w.path("old"))
	w.equal("the keys before", w.must("zgrep", "-ach", "sk-stored", live, shared, archive), "1\n1\n1")
	w.foundry("list")
	w.wantExit(w.run("zgrep", "-a", "sk-stored", live, shared, archive), 1)

	w.foundry("restore", "binned")
	w.equal("the work", w.sh("binned", "cat draft.txt"), "early")
	echoed := w.foundry("exec", "binned", "--", "echo", "REDACTED_KEY_0123456789ab", "REDACTED_EMAIL_0123456789ab")
	w.equal("the tokens", echoed, "REDACTED_KEY_0123456789ab ada@example.com")
}
