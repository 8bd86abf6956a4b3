package agents

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var errSecret = errors.New("it seems to hold a secret")

// swap puts placeholders for the real values of granted credentials. It fails
// if text holds another that is known, or one of a well-known shape.
func (r *renderer) swap(text []byte) ([]byte, error) {
	text = r.withPlaceholders(text)
	if r.isSecret(r.withoutPlaceholders(string(text))) {
		return nil, errSecret
	}
	return text, nil
}

func (r *renderer) isSecret(text string) bool {
	_, found := r.Secrets.FoundIn(text)
	return found || hasKeyShape(text)
}

func (r *renderer) withPlaceholders(text []byte) []byte {
	const shortest = 8 // A shorter value turns up in ordinary text by chance.
	for _, grant := range r.Grants {
		if value := r.Secrets[grant.Env].Reveal(); len(value) >= shortest || value != "" && value == string(text) {
			text = bytes.ReplaceAll(text, []byte(value), []byte(grant.Placeholder))
		}
	}
	return text
}

func (r *renderer) withoutPlaceholders(text string) string {
	for _, grant := range r.Grants {
		text = strings.ReplaceAll(text, grant.Placeholder, "")
	}
	return text
}

func inToken(c rune) bool {
	return c < unicode.MaxASCII && (unicode.IsLetter(c) || unicode.IsDigit(c)) || c == '-' || c == '_'
}

// hasKeyShape finds private keys, and tokens that begin as the big services' do.
func hasKeyShape(text string) bool {
	if strings.Contains(text, "PRIVATE KEY-----") {
		return true
	}
	starts := []string{"sk-", "sk_live_", "ghp_", "gho_", "ghu_", "ghs_", "github_pat_", "glpat-", "xox", "AKIA", "AIza", "npm_", "hf_", "pplx-", "tvly-", "eyJ"}
	for word := range strings.FieldsFuncSeq(text, func(c rune) bool { return !inToken(c) }) {
		if len(word) >= 20 && slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(word, start) }) && isRandom(word) {
			return true
		}
	}
	return false
}

// isRandom tells a token from words that are joined by dashes, such as a package's name.
func isRandom(word string) bool {
	digits := 0
	for part := range strings.FieldsFuncSeq(word, func(c rune) bool { return c == '-' || c == '_' }) {
		if strings.ContainsFunc(part, unicode.IsDigit) && strings.ContainsFunc(part, unicode.IsLetter) {
			digits += len(part)
		}
	}
	return digits >= 14
}

func namesSecret(name string) bool {
	name = strings.ToLower(name)
	if strings.HasSuffix(name, "env_var") { // It names a variable, and is no value.
		return false
	}
	return slices.ContainsFunc([]string{"key", "token", "secret", "pass", "pwd", "auth", "credential", "cookie", "bearer"},
		func(word string) bool { return strings.Contains(name, word) })
}

// clean swaps secrets in a setting. If strict, it also refuses whatever only might be one.
func (r *renderer) clean(name string, value any, strict bool) (_ any, err error) {
	switch value := value.(type) {
	case string:
		text, err := r.swap([]byte(value))
		if err == nil && strict {
			err = r.checkPlain(name, string(text))
		}
		return string(text), err
	case float64, int64:
		if strict && namesSecret(name) && !strings.HasSuffix(strings.ToLower(name), "tokens") {
			return nil, errSecret
		}
	case []any:
		for i, item := range value {
			if value[i], err = r.clean(name, item, strict); err != nil {
				return nil, err
			}
			// A flag names the argument after it.
			if flag, ok := item.(string); ok && strings.HasPrefix(flag, "-") && !strings.Contains(flag, "=") {
				name = flag
			} else {
				name = ""
			}
		}
	case document:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if r.isSecret(key) {
				return nil, errSecret
			}
			if value[key], err = r.clean(key, value[key], strict); err != nil {
				return nil, err
			}
		}
	}
	return value, nil
}

// checkPlain accepts text that holds nothing secret but placeholders and references to variables.
func (r *renderer) checkPlain(name, text string) error {
	rest := regexp.MustCompile(`\$\{[A-Za-z_]\w*\}|\$[A-Z][A-Z_]*\b|\{env:\w+\}`).ReplaceAllString(r.withoutPlaceholders(text), "")
	rest = strings.TrimSpace(regexp.MustCompile(`(?i)\b(bearer|token|basic) +$`).ReplaceAllString(rest, ""))
	suspect := rest != "" && namesSecret(name) && !strings.HasPrefix(rest, "--") || regexp.MustCompile(`://[^/@]+@`).MatchString(rest)
	for _, pair := range regexp.MustCompile(`([\w-]+)(?:=|: *)[^&\s]`).FindAllStringSubmatch(rest, -1) {
		suspect = suspect || namesSecret(pair[1])
	}
	if suspect || slices.ContainsFunc(strings.FieldsFunc(rest, func(c rune) bool { return !inToken(c) }), isRandom) {
		return fmt.Errorf("%w; list that under `credentials` to bring it", errSecret)
	}
	return nil
}

// cleanServer returns an MCP server's entry as a sandbox can have it.
func (r *renderer) cleanServer(server document) (any, error) {
	program, _ := server["command"].(string)
	if words, ok := server["command"].([]any); ok && len(words) > 0 {
		program, _ = words[0].(string)
	}
	if path.IsAbs(program) || strings.HasPrefix(program, "~") || program == "docker" || program == "foundry" {
		return nil, errors.New("it runs a program of the host")
	}
	return r.clean("", server, true)
}
