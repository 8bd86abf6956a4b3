package redact

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func open(t *testing.T, dir string) *Vault {
	t.Helper()
	vault, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	return vault
}

func inChunks(t *testing.T, vault *Vault, text string, size int) string {
	t.Helper()
	var out strings.Builder
	w := vault.Writer(&out)
	for chunk := range slices.Chunk([]byte(text), size) {
		if _, err := w.Write(chunk); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestAnyChunksGiveTheSameTokensAndTurnBack(t *testing.T) {
	dir, key := t.TempDir(), "sk-"+strings.Repeat("a1B", 12)
	const harmless = "2026-12-25 05:30:00 +0100 10.213.0.2 v1.22.333 1766640000 4111 1111 1111 1112 " +
		"left-pad@1.3.0 task-list-of-things-to-do-today \xff\n"
	for text, want := range map[string]string{
		"Ada <ada.l+x@mail.example.com>, zoë@example.org.": "Ada <EMAIL>, EMAIL.",
		"+44 20 7946 0958, (415) 555-0132 or 415-555-0132": "PHONE, PHONE or PHONE",
		"4111 1111 1111 1111;378282246310005":              "CARD;CARD",
		"KEY=" + key + "\n\x1b[01;31m\x1b[K" + key + "\x1b[m": "" +
			"KEY=KEY\n\x1b[01;31m\x1b[KKEY\x1b[m",
		"\x1b[1;32mada@example.com AKIA" + "ABCDEFGHIJKLMNOP\"": "\x1b[1;32mEMAIL KEY\"",
		`"\nada@example.com\t` + key + `\n4111111111111111\r415-555-0132\u003cada@example.com\u003e"`: "" +
			`"\nEMAIL\tKEY\nCARD\rPHONE\u003cEMAIL\u003e"`,
		"Bearer%20" + key + `&n%3D4111111111111111 C:\npm_` + strings.Repeat("a", 36): `Bearer%20KEY&n%3DCARD C:\KEY`,
		harmless: harmless,
	} {
		whole := inChunks(t, open(t, dir), text, len(text))
		if got := regexp.MustCompile(`REDACTED_([A-Z]+)_[0-9a-f]{12}`).ReplaceAllString(whole, "$1"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		vault := open(t, dir)
		for size := 1; size < len(text); size++ {
			if got := inChunks(t, vault, text, size); got != whole {
				t.Errorf("in chunks of %d: got %q, want %q", size, got, whole)
			}
		}
		lessKeys := regexp.MustCompile(`(sk-|AKIA|npm_)\w{16,}`).ReplaceAllStringFunc(text, func(key string) string {
			return inChunks(t, vault, key, len(key))
		})
		if back, err := Restore(dir, []string{whole}); err != nil || back[0] != lessKeys {
			t.Errorf("%q came back as %q, %v", text, back, err)
		}
	}
}

func TestALongRunIsPassedOnAndStillRedacted(t *testing.T) {
	text := strings.Repeat("(ada@example.com)", 9000)
	got := inChunks(t, open(t, t.TempDir()), text, 4099)
	if strings.Contains(got, "@") || strings.Count(got, "(REDACTED_EMAIL_") != 9000 {
		t.Errorf("%d of 9000 were redacted", strings.Count(got, "(REDACTED_EMAIL_"))
	}
}

func TestATokenMeansNothingInAnotherSandbox(t *testing.T) {
	other := t.TempDir()
	mine := inChunks(t, open(t, t.TempDir()), "ada@example.com", 99)
	theirs := inChunks(t, open(t, other), "ada@example.com", 99)
	if back, err := Restore(other, []string{mine}); err != nil || mine == theirs || back[0] != mine {
		t.Errorf("got %s and %s, and back %v, %v", mine, theirs, back, err)
	}
}
