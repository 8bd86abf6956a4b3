package signing

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"foundry/internal/fault"
	"foundry/internal/git"
)

// workshop is a home with an ssh key, a source repository, and a clone that stands for the sandbox's.
func workshop(t *testing.T) (sh func(script string) string, signer Signer) {
	home := t.TempDir()
	for name, value := range map[string]string{
		"HOME": home, "XDG_CONFIG_HOME": "", "FOUNDRY_HOME": home + "/foundry", "SSH_AUTH_SOCK": "",
		"GIT_AUTHOR_NAME": "Else", "GIT_AUTHOR_EMAIL": "e@t.test",
		"GIT_COMMITTER_NAME": "Ann Jr.", "GIT_COMMITTER_EMAIL": "a@t.test",
	} {
		t.Setenv(name, value)
	}
	sh = func(script string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
		cmd.Dir = home
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", script, err, out)
		}
		return string(out)
	}
	base := sh(`ssh-keygen -qt ed25519 -N '' -f key; git init -q source; cd source
		git commit -qm first --allow-empty; git commit -qm base --allow-empty; git clone -q . ../box
		git rev-parse HEAD`)
	key, err := FindKey(t.Context(), map[string]string{"gpg.format": "ssh", "user.signingkey": "~/key.pub"}, "", "")
	if err != nil {
		t.Fatal(err)
	}
	return sh, Signer{
		Key: key, Person: Person("Ann Jr.", "a@t.test"), Base: strings.TrimSpace(base),
		Inside: git.Repo{Dir: filepath.Join(home, "box/.git")},
		Source: git.Repo{Dir: filepath.Join(home, "source/.git")},
	}
}

func TestOnlyTheSandboxsCommitsAndTagsAreSigned(t *testing.T) {
	sh, signer := workshop(t)
	objects := strings.Split(sh(`cd box; tree=$(git write-tree)
		commit() { git commit-tree -m message "$@" $tree; }; show() { git cat-file -p $1; printf '\0'; }
		own=$(commit -p $(commit -p HEAD)); foreign=$(commit -p $(commit)); git tag -am v1 v1 $own
		git tag -am v2 v2 $foreign; git tag -am v3 v3 $tree
		show $(commit -p $own); show $(commit -p HEAD~); show $(commit -p $own -p $foreign); show v1
		show $(commit); show $(commit -p $foreign); show $(commit -p $foreign -p $own); show v2; show v3`), "\x00")
	good := objects[0]
	for _, payload := range objects[:4] {
		signature, what, err := signer.Sign(t.Context(), []byte(payload))
		if err != nil || what == "" {
			t.Fatalf("%s: %v", payload, err)
		}
		t.Setenv("PAYLOAD", payload)
		t.Setenv("SIGNATURE", string(signature))
		sh(`printf %s "$SIGNATURE" >sig; echo "a $(cat key.pub)" >allowed
			printf %s "$PAYLOAD" | ssh-keygen -Y verify -f allowed -I a -n git -s sig`)
	}
	for _, payload := range append(objects[4:],
		"certificate version 0.1\npusher Ann Jr <a@t.test> 1 +0000\nnonce 1\n\n", "\x00\x00\x00\x20session", "\n"+good,
		strings.Replace(good, "a@t.test", "b@t.test", 1), strings.Replace(good, "\n\n", "\ngpgsig x\n\n", 1),
		strings.Replace(good, "\n\n", "\ncommitter B <b@t.test> 1 +0000\n\n", 1), good+"\x00",
		"tree "+strings.Repeat("1", 40)+good[45:],
	) {
		if signature, _, err := signer.Sign(t.Context(), []byte(payload)); fault.CodeOf(err) != fault.Refused {
			t.Errorf("%q: got %q, %v", payload, signature, err)
		}
	}
}

func TestHistoryIsBelievedOnlyByItsHashes(t *testing.T) {
	parent := strings.Repeat("a", 40)
	content := "tree " + parent + "\nparent " + parent + "\n\n"
	for id, believed := range map[string]bool{commitID(parent, []byte(content)): true, strings.Repeat("b", 40): false} {
		line, err := firstParents(id, strings.NewReader(fmt.Sprintf("%s commit %d\n%s\n", id, len(content), content)))
		if (err == nil) != believed || believed && (len(line) != 2 || line[1] != parent) {
			t.Errorf("%s: got %v, %v", id, line, err)
		}
	}
}

func TestAKeyThatCannotSignFailsWithoutAsking(t *testing.T) {
	sh, signer := workshop(t)
	public := sh(`ssh-keygen -qt ed25519 -a 1 -N passphrase -f locked; cat key.pub`)
	if err := signer.Key.Try(t.Context()); err != nil {
		t.Fatal(err)
	}
	for want, settings := range map[string]map[string]string{
		"user.signingkey is not set": {"gpg.format": "ssh"},
		"No such file":               {"gpg.format": "ssh", "user.signingkey": "~/gone"},
		"passphrase":                 {"gpg.format": "ssh", "user.signingkey": "locked"},
		"ssh-keygen failed":          {"gpg.format": "ssh", "user.signingkey": "key::" + public},
		"printed no key":             {"gpg.format": "ssh", "gpg.ssh.defaultkeycommand": "echo none"},
		"none of openpgp":            {"gpg.format": "other"},
		"true made no signature":     {"gpg.program": "true"},
	} {
		key, err := FindKey(t.Context(), settings, signer.Person, "")
		if err == nil {
			err = key.Try(t.Context())
		}
		if fault.CodeOf(err) != fault.Credential || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v: got %v, want %q", settings, err, want)
		}
	}
}
