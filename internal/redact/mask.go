package redact

// Mask redacts a text that belongs to no vault. Its tokens say only what kind of value stood there.
func Mask(text string) string {
	var masked string
	done := 0
	for _, one := range find([]byte(text)) {
		masked, done = masked+text[done:one.start]+tokenPrefix+one.kind, one.end
	}
	return masked + text[done:]
}
