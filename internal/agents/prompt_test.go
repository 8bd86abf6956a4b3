package agents

import (
	"strings"
	"testing"
)

func TestTextIsOnlyEverAPrompt(t *testing.T) {
	longest := strings.Repeat("x", MaxPrompt)
	for text, want := range map[string]string{
		"- one\r\n\ttwo é\r/three\n": "- one\n\ttwo é\n/three",
		"\ufeff \n/clear":            `\/clear`,
		"!rm x":                      `\!rm x`,
		"Exit":                       `\Exit`,
		"exit the loop":              "exit the loop",
		"a\x1b[201~\x03\u009b\x00b":  `a\x1b[201~\x03\u009b\x00b`,
		longest:                      longest,
		longest + "x":                "",
		" \n":                        "",
		"\xff":                       "",
	} {
		if got, err := AsPrompt(text); got != want || (err != nil) != (want == "") {
			t.Errorf("%.40q: got %.40q, %v", text, got, err)
		}
	}
}
