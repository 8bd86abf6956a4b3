package imagebuild

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"
)

// copied lists the patterns that a Dockerfile's COPY and ADD take from the
// context, with "." wherever that can't be told. A pattern that it missed would
// fail the build, and could not hide a file from the digest.
func copied(dockerfile string) (sources []string) {
	if regexp.MustCompile(`(?im)^#\s*escape\s*=`).MatchString(dockerfile) {
		return []string{"."}
	}
	dockerfile = regexp.MustCompile(`(?m)^[ \t]*#.*\n`).ReplaceAllString(dockerfile, "")
	dockerfile = regexp.MustCompile(`\\[ \t\r]*\n\s*`).ReplaceAllString(dockerfile, " ")
	instruction := regexp.MustCompile(`(?im)^\s*(?:ONBUILD\s+)?(?:COPY|ADD)((?:\s+--\S+)*)\s+(.*)$`)
	for _, match := range instruction.FindAllStringSubmatch(dockerfile, -1) {
		if strings.Contains(match[1], "--from=") {
			continue
		}
		var words []string
		if json.Unmarshal([]byte(match[2]), &words) != nil {
			words = strings.Fields(match[2])
		}
		for _, word := range words[:max(0, len(words)-1)] {
			if strings.ContainsAny(word, `$"'\`) {
				word = "."
			}
			sources = append(sources, path.Clean("."+path.Clean("/"+word)))
		}
	}
	slices.Sort(sources)
	return slices.Compact(sources)
}

// covers reports whether a pattern matches the file, or a folder that holds it.
func covers(pattern, name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if matched, err := path.Match(pattern, name); matched || err != nil {
			return true
		}
	}
	return pattern == "."
}
