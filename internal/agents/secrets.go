package agents

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"foundry/credentials"
)

var errSecret = errors.New("it seems to hold a secret")

// secretIn is errSecret, with the name of the setting that holds it.
type secretIn string

func (secretIn) Error() string { return errSecret.Error() }

// withoutSecrets puts placeholders for the real values of granted credentials. It fails
// if text holds another that is known, or one of a well-known shape.
func (s Setup) withoutSecrets(text []byte) ([]byte, error) {
	const shortest = 8 // A shorter value turns up in ordinary text by chance.
	for _, grant := range s.Grants {
		if value := s.Secrets[grant.Env].Reveal(); len(value) >= shortest || value != "" && value == string(text) {
			text = bytes.ReplaceAll(text, []byte(value), []byte(grant.Placeholder))
		}
	}
	if s.Secrets.InText(s.withoutPlaceholders(string(text))) {
		return nil, errSecret
	}
	return text, nil
}

func (s Setup) withoutPlaceholders(text string) string {
	for _, grant := range s.Grants {
		text = strings.ReplaceAll(text, grant.Placeholder, "")
	}
	return text
}

// clean swaps secrets in a setting. If strict, it also refuses whatever only might be one.
func (s Setup) clean(name string, value any, strict bool) (_ any, err error) {
	switch value := value.(type) {
	case string:
		text, err := s.withoutSecrets([]byte(value))
		if err != nil {
			return nil, secretIn(name)
		}
		if strict {
			err = s.checkPlain(name, string(text))
		}
		return string(text), err
	case float64, int64:
		isCount := strings.HasSuffix(strings.ToLower(name), "tokens")
		if strict && !isCount && credentials.MayBeSecret(name, fmt.Sprint(value)) {
			return nil, secretIn(name)
		}
	case []any:
		for i, item := range value {
			if value[i], err = s.clean(name, item, strict); err != nil {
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
			if s.Secrets.InText(key) {
				return nil, errSecret
			}
			// These name variables, and hold no value.
			names := key == "env_vars" || key == "env_http_headers"
			if value[key], err = s.clean(key, value[key], strict && !names); err != nil {
				return nil, err
			}
		}
	}
	return value, nil
}

// checkPlain accepts text that holds nothing secret but placeholders and references to variables.
func (s Setup) checkPlain(name, text string) error {
	reference := regexp.MustCompile(`\$\{[A-Za-z_]\w*(:-)?\}|\$[A-Z][A-Z_]*\b|\{env:\w+\}`)
	bareScheme := regexp.MustCompile(`(?i)\b(bearer|token|basic) +$`)
	rest := bareScheme.ReplaceAllString(reference.ReplaceAllString(s.withoutPlaceholders(text), ""), "")
	if credentials.MayBeSecret(name, strings.TrimSpace(rest)) {
		return secretIn(name)
	}
	return nil
}
