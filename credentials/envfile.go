package credentials

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"foundry/internal/parse"
)

// standIn is a number, a reference, or what an example file has in place of a secret.
var standIn = lazy(`(?i)^[$<]|^\d*$|change[_-]?me|your[_-]|xxxx|placeholder`)

// InEnvFile names the variables of a .env file whose values look like secrets, in the file's order.
// It is fit for a warning. It reads line by line, since the file may be of any format, or broken.
func InEnvFile(content []byte) (names []string) {
	// Names get printed, so the pattern is strict: the padded last line of a PEM block
	// has the shape NAME=, and only its empty value tells it apart.
	assignment := regexp.MustCompile(`^\s*(?:export )?\s*([\pL\p{Nd}_.-]+)\s*=(.*)`)
	isLineEnd := func(c rune) bool { return c == '\n' || c == '\r' }
	for line := range strings.FieldsFuncSeq(string(parse.Decode(content)), isLineEnd) {
		parts := assignment.FindStringSubmatch(line)
		if parts != nil && isSecretEntry(parts[1], unquote(parts[2])) && !slices.Contains(names, parts[1]) {
			names = append(names, parts[1])
		}
	}
	return names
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

func isSecretEntry(name, value string) bool {
	words := strings.FieldsFunc(strings.ToUpper(name), func(c rune) bool { return !unicode.IsLetter(c) })
	switch address, err := url.Parse(value); {
	case holdsPrivateKey(value):
		return true
	case err == nil && address.Host != "":
		password, _ := address.User.Password()
		return password != "" && !standIn().MatchString(password)
	case len(value) < minSecretLength, standIn().MatchString(value):
		return false
	case strings.HasPrefix(value, "/"), strings.HasPrefix(value, "./"):
		return false
	case startsLikeToken(value):
		return true
	case slices.Contains(words, "PUBLIC"), slices.Contains(words, "PUBLISHABLE"):
		return false
	}
	has := func(kind func(rune) bool) bool { return strings.ContainsFunc(value, kind) }
	// Unlike a hash, a generated secret has letters of both cases.
	generated := len(value) >= 32 && !strings.ContainsAny(value, " ,:.") &&
		has(unicode.IsDigit) && has(unicode.IsUpper) && has(unicode.IsLower)
	return generated || likely.raisedBy(name)
}
