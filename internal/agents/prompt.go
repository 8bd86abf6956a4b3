package agents

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"foundry/internal/fault"
)

// MaxPrompt bounds a follow-up, in bytes.
const MaxPrompt = 512 << 10

// ownCommand matches what an agent would run itself, or in a shell, and not show to its model.
var ownCommand = regexp.MustCompile(`^([/!]|(?i:exit|quit|:w?q!?)$)`)

// AsPrompt returns text in the form in which an agent takes it for a prompt, and for nothing else.
// Control characters are spelled out, since they could end a paste, and a backslash goes before a command.
func AsPrompt(text string) (string, error) {
	switch {
	case len(text) > MaxPrompt:
		return "", fault.New(fault.Usage, "the text is longer than %d KiB", MaxPrompt>>10).
			Hint("put it in the sandbox with `foundry cp`, and send the file's name")
	case !utf8.ValidString(text):
		return "", fault.New(fault.Usage, "the text is not UTF-8")
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	// JavaScript trims a byte order mark too.
	blank := func(c rune) bool { return unicode.IsSpace(c) || c == '\ufeff' }
	if text = strings.TrimFunc(text, blank); text == "" {
		return "", fault.New(fault.Usage, "the text is empty")
	}
	var prompt strings.Builder
	if ownCommand.MatchString(text) {
		prompt.WriteByte('\\')
	}
	for _, c := range text {
		if unicode.IsControl(c) && c != '\n' && c != '\t' {
			prompt.WriteString(strings.Trim(strconv.QuoteRuneToASCII(c), "'"))
		} else {
			prompt.WriteRune(c)
		}
	}
	return prompt.String(), nil
}
