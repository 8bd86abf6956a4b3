package credentials

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// tokenShapes are the tokens of well-known services, as regular expressions.
var tokenShapes = []struct {
	start, rest string
	// common says that ordinary values have this start too.
	common bool
}{
	{start: `sk-`, rest: `[\w-]{20,}`},                                // Anthropic, OpenAI
	{start: `[sr]k_(?:live|test)_`, rest: `\w{16,}`},                  // Stripe
	{start: `gh[pousr]_|github_pat_`, rest: `\w{30,}`},                // GitHub
	{start: `glpat-`, rest: `[\w-]{20,}`},                             // GitLab
	{start: `AKIA|ASIA`, rest: `[A-Z0-9]{16}\b`},                      // AWS
	{start: `AIza`, rest: `[\w-]{35,}`},                               // Google
	{start: `xox`, rest: `[a-eprs]-[\w-]{10,}`},                       // Slack
	{start: `npm_|pplx-`, rest: `[A-Za-z0-9]{30,}`},                   // npm, Perplexity
	{start: `tvly-`, rest: `[\w-]{30,}`},                              // Tavily
	{start: `hf_`, rest: `[A-Za-z0-9]{30,}`, common: true},            // Hugging Face
	{start: `pypi-[\w-]{50,}|SG\.[\w-]{16,}\.[\w-]{16,}`},             // PyPI, SendGrid
	{start: `eyJ`, rest: `[\w-]{8,}(?:\.[\w-]{8,}){2}`, common: true}, // JSON web tokens
}

// suspicion is how strongly a name says that its value is a secret.
type suspicion int

const (
	faint    suspicion = iota + 1 // KEYMAP, AUTHOR
	possible                      // AUTH_MODE, PWD
	likely                        // KEY, PASS_FILE
	certain                       // API_KEY, PGPASSWORD
)

// The places of a word in a name that is written in capitals.
const (
	wordStart = `(?:^|[^A-Z])`
	laterWord = `[A-Z][^A-Z]+`
	wordEnd   = `(?:$|[^A-Z])`
	nameEnd   = `[^A-Z]*$`
)

// nameShapes are the names of secrets, as regular expressions.
var nameShapes = []struct {
	level   suspicion
	pattern string
}{
	{certain, `(?:TOKEN|SECRETS?|PASSWORD|PASSWD|PASSPHRASE|APIKEY|CREDENTIALS?)` + wordEnd},
	{certain, laterWord + `KEY` + wordEnd},
	{certain, laterWord + `(?:PWD|PASS|PAT|AUTH|DSN|COOKIE|WEBHOOK)` + nameEnd},
	{certain, `^BW_SESSION$|^OP_SESSION_`},
	{likely, wordStart + `(?:KEY|PASS)` + wordEnd},
	{possible, wordStart + `(?:PWD|AUTH)(?:$|_)`},
	{faint, `KEY|TOKEN|SECRET|PASS|PWD|AUTH|CREDENTIAL|COOKIE|BEARER`},
}

// The patterns are compiled on first use, since most commands need none.
var (
	wholeToken = lazy(TokenPattern())
	tokenStart = lazy(`^(?:` + tokenStarts(true) + `)`)
	// tokenValue also takes a token of another length than the known one, where its start gives it away.
	tokenValue   = lazy(`^(?:(?:` + tokenStarts(false) + `)[\w-]{16}|eyJ[\w-]+\.eyJ|` + TokenPattern() + `)`)
	privateKey   = lazy(`PRIVATE KEY-----|-----BEGIN [A-Z ]*PRIVATE KEY`)
	urlLogin     = lazy(`://[^/\s]*@`)
	inlineLogin  = lazy(`://[^/\s:]*:[^/\s]+@|(?i:authorization: )`)
	namesAtLeast = [...]func() *regexp.Regexp{
		faint: lazyNames(faint), possible: lazyNames(possible), likely: lazyNames(likely), certain: lazyNames(certain),
	}
)

func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

func lazyNames(least suspicion) func() *regexp.Regexp {
	var patterns []string
	for _, shape := range nameShapes {
		if shape.level >= least {
			patterns = append(patterns, shape.pattern)
		}
	}
	return lazy(strings.Join(patterns, "|"))
}

// TokenPattern returns a regular expression for a whole token of a well-known service. It captures no group.
func TokenPattern() string {
	var patterns []string
	for _, shape := range tokenShapes {
		patterns = append(patterns, `(?:`+shape.start+`)`+shape.rest)
	}
	return strings.Join(patterns, "|")
}

func tokenStarts(evenCommon bool) string {
	var patterns []string
	for _, shape := range tokenShapes {
		if evenCommon || !shape.common {
			patterns = append(patterns, shape.start)
		}
	}
	return strings.Join(patterns, "|")
}

// raisedBy reports whether name raises at least this suspicion.
func (s suspicion) raisedBy(name string) bool {
	return namesAtLeast[s]().MatchString(strings.ToUpper(name))
}

func startsLikeToken(word string) bool { return len(word) >= 20 && tokenStart().MatchString(word) }

func holdsPrivateKey(text string) bool {
	return strings.Contains(text, "PRIVATE KEY") && privateKey().MatchString(text)
}

// leastRandom is how many characters that mix letters and digits make a word look random.
const leastRandom = 14

// anyWord reports whether test holds for a run of the characters that tokens are made of.
func anyWord(text string, test func(word string) bool) bool {
	outside := func(c rune) bool { return c >= unicode.MaxASCII || !isAlphanumeric(c) && c != '-' && c != '_' }
	for word := range strings.FieldsFuncSeq(text, outside) {
		if len(word) >= leastRandom && test(word) {
			return true
		}
	}
	return false
}

func isAlphanumeric(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) }

func alphanumericRuns(text string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return !isAlphanumeric(c) })
}

// isRandom tells a token from words that are joined by dashes, such as a package's name.
func isRandom(word string) bool {
	mixed := slices.DeleteFunc(alphanumericRuns(word), func(run string) bool {
		return !strings.ContainsFunc(run, unicode.IsDigit) || !strings.ContainsFunc(run, unicode.IsLetter)
	})
	return len(strings.Join(mixed, "")) >= leastRandom
}
