package credentials

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"foundry/internal/parse"
)

// This is the one detector of secrets. FoundIn knows real values. The other functions guess from the tables in
// shapes.go, each for one kind of text, and each as boldly as the cost of a wrong guess there allows.

// FoundIn returns the name of a secret that text is or holds.
func (s Secrets) FoundIn(text string) (name string, found bool) {
	for name, secret := range s {
		if value := secret.Reveal(); text == value || len(value) >= minSecretLength && strings.Contains(text, value) {
			return name, true
		}
	}
	return "", false
}

func (s Secrets) in(text string) bool {
	_, found := s.FoundIn(text)
	return found
}

// InText reports whether prose or code holds one of s, a private key, or a token of a well-known service.
func (s Secrets) InText(text string) bool {
	return s.in(text) || holdsPrivateKey(text) ||
		anyWord(text, func(word string) bool { return isRandom(word) && startsLikeToken(word) })
}

// InVariable reports whether an environment variable holds one of s, or is named or shaped like a secret.
func (s Secrets) InVariable(name, value string) bool {
	// That "key" is the name of one of git's settings.
	named := certain.raisedBy(name) && !strings.HasPrefix(name, "GIT_CONFIG_KEY_")
	return named || s.in(value) || holdsPrivateKey(value) ||
		tokenValue().MatchString(value) || inlineLogin().MatchString(value)
}

// InCommandLine reports whether arguments hold one of s, a token, a login, or a value for a name such as API_KEY.
func (s Secrets) InCommandLine(text string) bool {
	return s.in(text) || holdsPrivateKey(text) || inlineLogin().MatchString(text) ||
		slices.ContainsFunc(wholeToken().FindAllString(text, -1), isRandom) ||
		slices.ContainsFunc(namesIn(text, `(\w+)=(?:\b|\S)`), possible.raisedBy) ||
		slices.ContainsFunc(namesIn(text, `--(?:[\w-]+-)?(\w+) [^\s-]`), likely.raisedBy)
}

// InShellCommand reports whether a script or an alias holds one of s, a token, a login, a secret that it assigns or
// passes on, or a URL such as a webhook's. Unlike InCommandLine it lets the text refer to one, as in "$TOKEN".
func (s Secrets) InShellCommand(text string) bool {
	for _, match := range namedLiteral().FindAllStringSubmatch(loginScheme().ReplaceAllString(text, " TOKEN="), -1) {
		name, quoted, value := match[1]+match[2], match[3] != "", match[4]
		// In Python and JavaScript a bare word is another variable.
		isLiteral := quoted || match[2] != "" || name == strings.ToUpper(name) ||
			strings.ContainsAny(value, "0123456789")
		if isLiteral && isSecretEntry(name, value) {
			return true
		}
	}
	for _, match := range urlParts().FindAllStringSubmatch(text, -1) {
		if isSecretEntry("", match[0]) || strings.Contains(match[0], "hook") && InURLPath(match[1]) {
			return true
		}
	}
	return s.InText(text)
}

var (
	// namedLiteral matches NAME=VALUE, "Name: VALUE" and --name VALUE, where the value is no call or lookup.
	namedLiteral = lazy(`(?:([\w-]+)["']? *[=:] *|--([\w-]+) +)(["']?)([\w+/=!@#%^*~-]+)(?:["'\s;,&]|$)`)
	loginScheme  = lazy(`(?i)authorization["']?: *["']?(?:bearer|basic|token) +|-u +["']?[\w.@-]+:`)
	urlParts     = lazy(`\w+://[^/\s"']+([^\s"']*)`)
)

// MayBeSecret reports whether one setting of a program could be a secret at all. It takes many plain values for one.
func MayBeSecret(name, value string) bool {
	names := namesIn(value, `([\w-]+)(?:=|: *)[^&\s]`)
	if value != "" && !strings.HasPrefix(value, "--") {
		names = append(names, name)
	}
	// Such a setting names a variable, and holds no value.
	names = slices.DeleteFunc(names, regexp.MustCompile(`(?i)env_var$`).MatchString)
	return slices.ContainsFunc(names, faint.raisedBy) || anyWord(value, isRandom) ||
		regexp.MustCompile(`://[^/@]+@`).MatchString(value)
}

// namesIn lists what the group of pattern matches in text.
func namesIn(text, pattern string) (names []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	return names
}

// InURLPath spots the tokens that some package registries put in their paths: a long run that is not a plain word.
func InURLPath(path string) bool {
	return slices.ContainsFunc(alphanumericRuns(path), func(run string) bool {
		return len(run) >= 16 && strings.ContainsFunc(run[1:], func(c rune) bool { return !unicode.IsLower(c) })
	})
}

// IsSecretFile reports whether a file's name is one that secrets are kept under, such as auth.json or server.pem.
func IsSecretFile(name string) bool {
	stem, extension, _ := strings.Cut(strings.ToLower(name), ".")
	return slices.Contains([]string{"env", "pem", "key", "p12", "pfx"}, extension) ||
		slices.Contains([]string{"credentials", "secrets", "token", "auth"}, stem) &&
			slices.Contains([]string{"", "json", "yaml", "yml", "txt"}, extension)
}

// ReplaceLogins puts with in place of each "user:password@" of the URLs in text.
func ReplaceLogins(text, with string) string {
	return urlLogin().ReplaceAllLiteralString(text, "://"+with)
}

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
