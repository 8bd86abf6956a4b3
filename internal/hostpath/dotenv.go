package hostpath

import (
	"net/url"
	"slices"
	"strings"
	"unicode"

	"foundry/internal/parse"
)

// SecretKeys names the keys in a .env-like file whose values look like
// secrets, in the file's order. It is a heuristic, fit for a warning.
func SecretKeys(content []byte) []string {
	var keys []string
	text, err := parse.Decode(content)
	if err != nil {
		return nil
	}
	for line := range strings.Lines(string(text)) {
		key, value, ok := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		key = strings.TrimSpace(key)
		if ok && isKey(key) && looksSecret(key, unquote(value)) && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// isKey is strict because keys get printed: the padded last line of a PEM
// block has the shape KEY=, and only its empty value tells it apart.
func isKey(key string) bool {
	return key != "" && !strings.ContainsFunc(key, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_.-", r)
	})
}

func unquote(value string) string {
	value = strings.TrimSpace(value)
	if value != "" && (value[0] == '"' || value[0] == '\'') {
		inside, _, _ := strings.Cut(value[1:], value[:1])
		return inside
	}
	value, _, _ = strings.Cut(value, " #")
	return strings.TrimSpace(value)
}

func looksSecret(key, value string) bool {
	if strings.Contains(value, "PRIVATE KEY-----") {
		return true
	}
	if address, err := url.Parse(value); err == nil && address.Host != "" {
		password, _ := address.User.Password()
		return password != "" && !isStandIn(password)
	}
	if len(value) < 8 || isStandIn(value) || strings.HasPrefix(value, "/") || strings.HasPrefix(value, "./") {
		return false
	}
	prefixes := []string{"sk-", "sk_live_", "rk_live_", "ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "xoxb-", "xoxp-", "AKIA", "ASIA", "AIza", "npm_", "hf_", "eyJ"}
	if len(value) >= 20 && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(value, prefix) }) {
		return true
	}
	words := strings.FieldsFunc(strings.ToUpper(key), func(r rune) bool { return !unicode.IsLetter(r) })
	if slices.Contains(words, "PUBLIC") || slices.Contains(words, "PUBLISHABLE") {
		return false
	}
	return slices.ContainsFunc(words, isSecretWord) || looksRandom(value)
}

func isSecretWord(word string) bool {
	return slices.Contains([]string{"SECRET", "TOKEN", "PASSWORD", "PASSWD", "PASS", "PASSPHRASE", "KEY", "APIKEY", "CREDENTIALS"}, word)
}

func isStandIn(value string) bool {
	value = strings.ToLower(value)
	return strings.HasPrefix(value, "$") || strings.HasPrefix(value, "<") || strings.Trim(value, "0123456789") == "" ||
		slices.ContainsFunc([]string{"changeme", "change_me", "change-me", "your_", "your-", "xxxx", "placeholder"}, func(word string) bool {
			return strings.Contains(value, word)
		})
}

func looksRandom(value string) bool {
	return len(value) >= 32 && !strings.ContainsAny(value, " ,:.") &&
		strings.ContainsFunc(value, unicode.IsDigit) && strings.ContainsFunc(value, unicode.IsUpper) && strings.ContainsFunc(value, unicode.IsLower)
}
