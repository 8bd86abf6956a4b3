package credentials

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

var testSecrets = Secrets{"MINE": NewSecret("the-known-value"), "SHORT": NewSecret("abc")}

// madeUp returns a token that has start, and then length characters that look random.
func madeUp(start string, length int) string { return start + strings.Repeat("A1B2", length)[:length] }

// sorts checks that detect holds for each of secret, and for none of plain.
func sorts(t *testing.T, detect func(string) bool, secret, plain []string) {
	t.Helper()
	for _, text := range slices.Concat(secret, plain) {
		if got := detect(text); got != slices.Contains(secret, text) {
			t.Errorf("%q: taken for a secret: %v", text, got)
		}
	}
}

func TestEveryDetectorKnowsEveryToken(t *testing.T) {
	whole := regexp.MustCompile(`^(?:` + TokenPattern() + `)$`)
	for _, token := range []string{
		madeUp("sk-", 40), madeUp("sk_live_", 24), madeUp("rk_test_", 24), madeUp("ghp_", 36), madeUp("ghr_", 36),
		madeUp("github_pat_", 80), madeUp("glpat-", 20), madeUp("AKIA", 16), madeUp("ASIA", 16), madeUp("AIza", 35),
		madeUp("xoxb-", 24), madeUp("npm_", 36), madeUp("pplx-", 48), madeUp("tvly-dev-", 32), madeUp("hf_", 34),
		madeUp("pypi-", 90), madeUp("eyJ", 17) + madeUp(".eyJ", 20) + madeUp(".", 20),
	} {
		for name, found := range map[string]bool{
			"TokenPattern":  whole.MatchString(token),
			"InText":        testSecrets.InText("use " + token + "."),
			"InVariable":    testSecrets.InVariable("PLAIN", token),
			"InCommandLine": testSecrets.InCommandLine("run " + token),
			"MayBeSecret":   MayBeSecret("plain", token),
			"InEnvFile":     len(InEnvFile([]byte("PLAIN="+token))) == 1,
			"InURLPath":     InURLPath("/" + token + "/npm"),
		} {
			if !found {
				t.Errorf("%s misses %s", name, token)
			}
		}
	}
}

func TestATokenWithDotsIsOneToken(t *testing.T) {
	token := madeUp("SG.", 22) + madeUp(".", 43)
	if got := wholeToken().FindString("send with " + token + ", please"); got != token {
		t.Errorf("got %q", got)
	}
}

func TestInText(t *testing.T) {
	sorts(t, testSecrets.InText, []string{
		"curl -d the-known-value", "abc", "-----BEGIN RSA PRIVATE KEY-----", "-----BEGIN PGP PRIVATE KEY BLOCK-----",
		madeUp("ghp_", 16),
	}, []string{
		"", "abcdef", "Never print a PRIVATE KEY or a password.", "-----BEGIN CERTIFICATE-----", "export API_KEY=...",
		"sk-learn-is-a-library-for-python", "npm_config_registry_of_the_company", madeUp("commit ", 40),
	})
}

func TestInVariable(t *testing.T) {
	inVariable := func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return testSecrets.InVariable(name, value)
	}
	sorts(t, inVariable, strings.Fields(`
		NPM_TOKEN=a PGPASSWORD=a MYSQL_PWD=a AWS_ACCESS_KEY_ID=a stripe_key=a npm_config__authToken=a TOKEN2=a
		SENTRY_DSN=a GITHUB_PAT_2=a BW_SESSION=a OP_SESSION_me=a A=has-the-known-value-inside
		A=postgres://me:word@db.test/a A=ghp_0123456789abcdefgh A=eyJhbGciOiJub25lIn0.eyJhIjoxfQ.
	`), strings.Fields(`
		GIT_AUTHOR_NAME=a GIT_CONFIG_KEY_0=a KEY=a KEYMAP=us MAX_THINKING_TOKENS=1 OLDPWD=/ PWD=/ SSH_ASKPASS=a
		AUTH_MODE=a PATH=/ TOKENIZERS_PARALLELISM=1 A=ssh://git@example.test:22/a A=pypi-mirror-of-the-company
		A=hf_transfer_is_enabled_here A=eyJ0aGVtZSI6ImRhcmsiLCJmb250IjoxMn0=
	`))
}

func TestInCommandLine(t *testing.T) {
	sorts(t, testSecrets.InCommandLine, []string{
		"API_KEY=a", "key=a", "AUTH_MODE=a", "a=token=b", "--api-key=a", "--db-password a", "--key a", "--token $A",
		"-H Authorization: a", "https://me@work:word@example.test", "echo the-known-value",
	}, []string{
		"", "API_KEY=", "API_KEY", "MONKEY=a", "AUTH0_DOMAIN=a", "COOKIE_DOMAIN=a", "MAX_TOKENS=5", "--key-file=a",
		"--token --quiet", "--auth basic", "ssh://git@example.test:22/a", "sk-fix-the-layout-of-the-login-page",
	})
}

func TestMayBeSecret(t *testing.T) {
	mayBe := func(setting string) bool {
		name, value, _ := strings.Cut(setting, " ")
		return MayBeSecret(name, value)
	}
	sorts(t, mayBe, []string{
		"keymap a", "Cookie a", "--token a", "arg --password=a", "arg X-Api-Key: a", "url https://a.test/?auth=a",
		"url https://me@a.test", "url https://a.test/0f3a9c1e77b24d60a1b2",
	}, []string{
		"token ", "--token --quiet", "bearer_token_env_var MINE", "level debug", "arg @upstash/context7-mcp@latest",
	})
}

func TestInURLPath(t *testing.T) {
	sorts(t, InURLPath, []string{"/AbCdEfGhIjKlMnOpQr/npm/", "/t/0123456789012345"}, []string{
		"", "/artifactory/api/npm/npm-virtual", "/Internationalization", "/550e8400-e29b-41d4-a716-446655440000/npm",
	})
}

func TestIsSecretFile(t *testing.T) {
	sorts(t, IsSecretFile, strings.Fields("prod.env Server.PEM auth.json credentials token.txt"),
		strings.Fields("auth.md tokens.json environment.txt secrets.py"))
}

func TestReplaceLogins(t *testing.T) {
	const text = "https://me:a@b@one.test/x@y and ssh://git@two.test, mail ada@three.test"
	const want = "https://$1@one.test/x@y and ssh://$1@two.test, mail ada@three.test"
	if got := ReplaceLogins(text, "$1@"); got != want {
		t.Errorf("got %q", got)
	}
}

func TestInEnvFile(t *testing.T) {
	got := InEnvFile([]byte("\ufeffexport API_TOKEN = 'abcd efgh'\r\nPORT=3000\rMAC_SECRET=abcdefghij" + `
# OLD_SECRET=abcdefghij
DATABASE_URL=postgres://app:s3cret@db/app
SITE_URL=https://example.com/
SECRET_KEY=changeme-please
TOKEN_TTL=86400000
KEY_FILE=/etc/app/key.pem
AUTH_PROVIDER=keycloak
COMMIT=0f3a9c1e77b24d60a1b20f3a9c1e77b24d60a1b2
KEYBOARD=international
NEXT_PUBLIC_KEY=abcdefghijkl
MODEL=sk-abcdefghijklmnopqrstu # a comment
SALT=aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF
PEM="-----BEGIN PRIVATE KEY-----
MIIKey9TOKEN==
-----END PRIVATE KEY-----"
`))
	want := []string{"API_TOKEN", "MAC_SECRET", "DATABASE_URL", "MODEL", "SALT", "PEM"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
