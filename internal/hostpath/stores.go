package hostpath

import (
	"path/filepath"
	"slices"
	"strings"

	"foundry/state"
)

// Protected is a host path that a sandbox must not get. It may not exist.
type Protected struct {
	Path string
	// What names it in a message, such as "your ssh keys".
	What string
}

// store is where one kind of credential is kept. Commas separate its places, each of which
// starts with "/", "~" or a variable. The XDG variables stand for their defaults too.
type store struct{ what, places string }

var credentialStores = []store{
	{"your ssh keys", `~/.ssh`},
	{"your ssh agent", `$SSH_AUTH_SOCK, ~/.1password`},
	{"your GnuPG keys", `~/.gnupg, $GNUPGHOME`},
	{"your AWS credentials", `~/.aws, $AWS_SHARED_CREDENTIALS_FILE, $AWS_CONFIG_FILE, $AWS_WEB_IDENTITY_TOKEN_FILE,
		~/.s3cfg, ~/.boto`},
	{"your Google Cloud credentials", `$XDG_CONFIG_HOME/gcloud, $CLOUDSDK_CONFIG, $GOOGLE_APPLICATION_CREDENTIALS`},
	{"your Azure credentials", `~/.azure, $AZURE_CONFIG_DIR`},
	{"your cloud credentials", `~/.oci, ~/.fly, ~/.wrangler, ~/.pulumi/credentials.json,
		~/.terraform.d/credentials.tfrc.json, ~/.terraformrc, ~/.vault-token, $XDG_CONFIG_HOME/doctl,
		$XDG_CONFIG_HOME/hcloud, $XDG_CONFIG_HOME/rclone, $XDG_CONFIG_HOME/.wrangler`},
	{"your Kubernetes credentials", `~/.kube, $KUBECONFIG`},
	{"your container registry logins", `~/.docker, $DOCKER_CONFIG, $DOCKER_CERT_PATH,
		$XDG_CONFIG_HOME/containers/auth.json, $REGISTRY_AUTH_FILE`},
	{"your GitHub login", `$XDG_CONFIG_HOME/gh, $GH_CONFIG_DIR, $XDG_CONFIG_HOME/hub, $XDG_CONFIG_HOME/github-copilot`},
	{"your GitLab login", `$XDG_CONFIG_HOME/glab-cli`},
	{"your git credentials", `~/.git-credentials, ~/.git-credential-cache, $XDG_CONFIG_HOME/git/credentials,
		$XDG_CACHE_HOME/git/credential`},
	{"your netrc passwords", `~/.netrc, $NETRC, ~/.authinfo`},
	{"your npm tokens", `~/.npmrc, $NPM_CONFIG_USERCONFIG, $npm_config_userconfig, ~/.yarnrc.yml,
		$XDG_CONFIG_HOME/pnpm/rc`},
	{"your package registry tokens", `~/.pypirc, ~/.cargo/credentials, ~/.cargo/credentials.toml,
		$CARGO_HOME/credentials, $CARGO_HOME/credentials.toml, ~/.gem/credentials, $XDG_DATA_HOME/gem/credentials,
		~/.m2/settings.xml, ~/.gradle/gradle.properties, ~/.composer/auth.json, $XDG_CONFIG_HOME/composer/auth.json,
		$XDG_CONFIG_HOME/pypoetry/auth.toml, $XDG_DATA_HOME/uv/credentials, $XDG_CACHE_HOME/huggingface/token,
		$XDG_CACHE_HOME/huggingface/stored_tokens, $HF_HOME/token`},
	{"your database passwords", `~/.pgpass, $PGPASSFILE, ~/.my.cnf, ~/.mylogin.cnf`},
	{"your Claude Code login", `~/.claude.json, ~/.claude/.credentials.json, $CLAUDE_CONFIG_DIR/.credentials.json,
		$CLAUDE_CONFIG_DIR/.claude.json`},
	{"your Codex login", `~/.codex/auth.json, $CODEX_HOME/auth.json`},
	{"your Gemini CLI login", `~/.gemini/oauth_creds.json, ~/.gemini/mcp-oauth-tokens.json, ~/.gemini/.env`},
	{"your OpenCode login", `$XDG_DATA_HOME/opencode/auth.json, $XDG_DATA_HOME/opencode/mcp-auth.json`},
	{"your keychain", `~/Library/Keychains, /Library/Keychains, $XDG_DATA_HOME/keyrings, $XDG_DATA_HOME/kwalletd`},
	{"your password store", `~/.password-store, $PASSWORD_STORE_DIR, $XDG_DATA_HOME/gopass, $XDG_CONFIG_HOME/op, ~/.op,
		$XDG_CONFIG_HOME/Bitwarden CLI, $XDG_CONFIG_HOME/sops/age`},
	{"your browser's logins", `~/.mozilla, $XDG_CONFIG_HOME/google-chrome, $XDG_CONFIG_HOME/chromium, ~/Library/Cookies,
		~/Library/Application Support/Google/Chrome, ~/Library/Application Support/Firefox`},
	{"foundry's config", `$XDG_CONFIG_HOME/foundry`},
}

var systemStores = []store{
	{"the Docker socket", `/var/run/docker.sock, ~/.colima, $XDG_CONFIG_HOME/colima, ~/.lima, ~/.orbstack, ~/.rd,
		~/Library/Containers/com.docker.docker`},
	{"Docker's data", `/var/lib/docker, $XDG_DATA_HOME/docker`},
	{"the host's sockets, Docker's among them", `/run, /var/run, $XDG_RUNTIME_DIR`},
	{"the host's processes and devices", `/proc, /sys, /dev`},
	{"the host's own keys and passwords", `/etc/shadow, /etc/ssh, /etc/ssl/private`},
}

// CredentialPaths lists where well-known tools keep the user's credentials.
func CredentialPaths(getenv func(string) string) ([]Protected, error) {
	return locate(credentialStores, getenv)
}

func locate(stores []store, getenv func(string) string) ([]Protected, error) {
	home, err := state.UserHome(getenv)
	if err != nil {
		return nil, err
	}
	defaults := map[string]string{
		"":                 "/",
		"~":                home,
		"$XDG_CONFIG_HOME": filepath.Join(home, ".config"),
		"$XDG_DATA_HOME":   filepath.Join(home, ".local/share"),
		"$XDG_CACHE_HOME":  filepath.Join(home, ".cache"),
	}
	var found []Protected
	for _, store := range stores {
		for place := range strings.SplitSeq(store.places, ",") {
			start, rest, _ := strings.Cut(strings.TrimSpace(place), "/")
			folders := []string{defaults[start]}
			if variable, ok := strings.CutPrefix(start, "$"); ok {
				folders = append(folders, filepath.SplitList(getenv(variable))...)
			}
			for _, folder := range folders {
				entry := Protected{Path: filepath.Join(folder, rest), What: store.what}
				// People switch a tool's file off by naming /dev/null.
				if filepath.IsAbs(folder) && folder != "/dev/null" && !slices.Contains(found, entry) {
					found = append(found, entry)
				}
			}
		}
	}
	return found, nil
}
