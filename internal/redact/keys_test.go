package redact

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func stored(t *testing.T, dir string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, FileName))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestAKeyIsNeitherStoredNorRestored(t *testing.T) {
	key := "sk-" + strings.Repeat("a1B", 12)
	for text, secret := range map[string]string{key: key, "postgres://app:hunter2@db.example.com/shop": "hunter2"} {
		for _, size := range []int{1, len(text)} {
			dir := t.TempDir()
			hidden := inChunks(t, open(t, dir), text+" ada@example.com", size)
			back, err := Restore(dir, []string{hidden})
			if err != nil || !strings.HasSuffix(back[0], " ada@example.com") {
				t.Fatalf("got %q, %v", back, err)
			}
			if all := hidden + back[0] + stored(t, dir); strings.Contains(all, secret) {
				t.Errorf("%s shows in %s", secret, all)
			}
		}
	}
}

func TestAKeyThatAnEarlierVersionStoredIsRemoved(t *testing.T) {
	const tokens = "REDACTED_KEY_0123456789ab REDACTED_EMAIL_0123456789ab"
	dir := t.TempDir()
	old := `
{"version":1,"key":"SALT"}
{"version":1,"token":"REDACTED_KEY_0123456789ab","value":"sk-whole"}
{"version":1,"token":"REDACTED_KEY_ba9876543210","value":"sk-to
{"version":1,"token":"REDACTED_EMAIL_0123456789ab","value":"ada@example.com"}`
	if err := os.WriteFile(filepath.Join(dir, FileName), []byte(old), 0o600); err != nil {
		t.Fatal(err)
	}
	back, err := Restore(dir, []string{tokens})
	if err != nil || back[0] != "REDACTED_KEY_0123456789ab ada@example.com" {
		t.Errorf("got %q, %v", back, err)
	}
	if now := stored(t, dir); strings.Contains(now, "sk-") || !strings.Contains(now, "SALT") {
		t.Errorf("the file holds %s", now)
	}
}
