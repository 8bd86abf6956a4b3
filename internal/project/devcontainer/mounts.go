package devcontainer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"regexp"

	"github.com/docker/cli/opts"
	"github.com/sirupsen/logrus"
)

// mount is written as an object, or as the value of `docker run --mount`.
type mount struct {
	Type, Source, Target string
	// problem is why Docker would not take the value.
	problem error
}

func (m *mount) UnmarshalJSON(raw []byte) error {
	type plain mount
	if raw[0] != '"' {
		return json.Unmarshal(raw, (*plain)(m))
	}
	var line string
	if err := json.Unmarshal(raw, &line); err != nil {
		return err
	}
	// The library would print its own warnings, and takes a space beside a comma for part of a word.
	logrus.SetOutput(io.Discard)
	var option opts.MountOpt
	m.Source = line
	if m.problem = option.Set(regexp.MustCompile(`\s*,\s*`).ReplaceAllString(line, ",")); m.problem == nil {
		parsed := option.Value()[0]
		m.Type, m.Source, m.Target = string(parsed.Type), parsed.Source, parsed.Target
	}
	return nil
}

func (r *reader) addMounts(mounts []mount) {
	for _, m := range mounts {
		switch {
		case m.problem != nil:
			r.Refused = append(r.Refused, fmt.Sprintf("the mount %q (%v)", m.Source, m.problem))
		case cmp.Or(m.Type, "volume") == "volume":
			r.Volumes = append(r.Volumes, Volume{r.expand(m.Source), r.expand(m.Target)})
		default:
			r.Refused = append(r.Refused, fmt.Sprintf("the mount of %q", cmp.Or(m.Source, m.Type)))
		}
	}
}
