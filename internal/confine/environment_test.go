package confine

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"foundry/credentials"
)

func TestWithoutSecrets(t *testing.T) {
	kept := strings.Fields(`GIT_AUTHOR_NAME=a GIT_CONFIG_KEY_0=http.extraheader GOPRIVATE=a KEYMAP=us
		MAX_THINKING_TOKENS=1 OLDPWD=/ PWD=/ REMOTE=ssh://git@example.test:22/a SSH_ASKPASS=a
		TOKENIZERS_PARALLELISM=1`)
	dropped := strings.Fields(`NPM_TOKEN=a PGPASSWORD=a MYSQL_PWD=a AWS_ACCESS_KEY_ID=a stripe_key=a
		npm_config__authToken=a SSH_AUTH_SOCK=/a DATABASE_URL=postgres://me:word@db.test/a
		COPY=has-the-known-value-inside PLAIN=ghp_0123456789abcdefgh`)
	environ := append(append(dropped, kept...), "GIT_CONFIG_VALUE_0=Authorization: Basic YTpi")
	want := parseVariables(append(kept, "GIT_CONFIG_VALUE_0="))
	known := credentials.Secrets{"KEY": credentials.NewSecret("the-known-value")}
	if diff := cmp.Diff(want, withoutSecrets(environ, known)); diff != "" {
		t.Error(diff)
	}
}
