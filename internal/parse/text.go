package parse

import (
	"bytes"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"foundry/internal/fault"
)

// Decode drops a byte order mark, and turns the UTF-16 that one announces into
// UTF-8. Other bytes stay as they are, for a file that another program judges.
func Decode(data []byte) []byte {
	// None of these decoders has an error to give: broken UTF-16 becomes U+FFFD.
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text
}

// Text is Decode for a file of at most MaxBytes, and refuses what is not UTF-8 then.
func Text(data []byte) ([]byte, error) {
	if len(data) > MaxBytes {
		return nil, fault.New(fault.Config, "it is larger than %d MiB", MaxBytes>>20)
	}
	text := Decode(data)
	valid, _, err := transform.Bytes(encoding.UTF8Validator, text)
	if valid, _, hasNUL := bytes.Cut(valid, []byte{0}); err != nil || hasNUL {
		return nil, fault.New(fault.Config, "line %d is not UTF-8 text", 1+bytes.Count(valid, []byte("\n"))).
			Hint("save the file as UTF-8")
	}
	return text, nil
}
