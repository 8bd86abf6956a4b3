package credentials

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Swap puts secret where the request has the grant's placeholder in an auth
// header, or in the grant's own header or query parameter. It changes nothing
// else, and reports whether it changed anything. The caller checks the host.
// Each spelling of secret that it makes is added to echoes.
func (g Grant) Swap(request *http.Request, secret Secret, echoes *Scrubber) bool {
	swapped := false
	for _, name := range []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key", "Api-Key", g.Header} {
		values := request.Header.Values(name)
		for i, value := range values {
			if changed, ok := g.swapValue(value, secret, echoes); ok {
				values[i], swapped = changed, true
			}
		}
	}
	// The other parameters keep their order and their spelling.
	parts := strings.Split(request.URL.RawQuery, "&")
	if at := slices.Index(parts, g.Query+"="+g.Placeholder); at >= 0 && g.Query != "" {
		parts[at] = g.Query + "=" + url.QueryEscape(secret.Reveal())
		request.URL.RawQuery, swapped = strings.Join(parts, "&"), true
	}
	return swapped
}

func (g Grant) swapValue(value string, secret Secret, echoes *Scrubber) (string, bool) {
	if strings.Contains(value, g.Placeholder) {
		return strings.Replace(value, g.Placeholder, secret.Reveal(), 1), true
	}
	scheme, encoded, _ := strings.Cut(value, " ")
	if !strings.EqualFold(scheme, "Basic") {
		return "", false
	}
	encoded = strings.Trim(encoded, " =")
	login, err := base64.RawStdEncoding.DecodeString(encoded)
	if err != nil || !strings.Contains(string(login), g.Placeholder) {
		return "", false
	}
	realLogin := strings.Replace(string(login), g.Placeholder, secret.Reveal(), 1)
	filled := base64.StdEncoding.EncodeToString([]byte(realLogin))
	echoes.add(strings.TrimRight(filled, "="), encoded)
	return scheme + " " + filled, true
}

// Scrubber turns real values that a server echoes back into placeholders.
// The zero value changes nothing.
type Scrubber struct{ pairs []pair }

type pair struct{ secret, placeholder []byte }

// Add covers secret as it is, and as a URL or JSON encodes it.
func (s *Scrubber) Add(secret Secret, placeholder string) {
	value := secret.Reveal()
	quoted := strconv.Quote(value)
	inJSON := quoted[1 : len(quoted)-1]
	for _, spelling := range []string{value, url.QueryEscape(value), inJSON, strings.ReplaceAll(value, "/", `\/`)} {
		s.add(spelling, placeholder)
	}
}

func (s *Scrubber) add(secret, placeholder string) {
	same := func(p pair) bool { return string(p.secret) == secret }
	if len(secret) < minSecretLength || slices.ContainsFunc(s.pairs, same) {
		return
	}
	s.pairs = append(s.pairs, pair{[]byte(secret), []byte(placeholder)})
	// Longest first, as one secret may hold another.
	slices.SortFunc(s.pairs, func(a, b pair) int { return len(b.secret) - len(a.secret) })
}

// Clone returns a scrubber that can be added to without changing s.
func (s *Scrubber) Clone() Scrubber { return Scrubber{slices.Clone(s.pairs)} }

// String scrubs a whole text.
func (s *Scrubber) String(text string) string { return string(s.replace([]byte(text))) }

// Header scrubs the values of header in place.
func (s *Scrubber) Header(header http.Header) {
	for _, values := range header {
		for i, value := range values {
			values[i] = s.String(value)
		}
	}
}

// Mask overwrites secrets in data, for framed streams whose lengths must hold.
func (s *Scrubber) Mask(data []byte) {
	for _, p := range s.pairs {
		for at := bytes.Index(data, p.secret); at >= 0; at = bytes.Index(data, p.secret) {
			for i := range p.secret {
				data[at+i] = '*'
			}
			if bytes.HasPrefix(data[at:], p.secret) {
				break
			}
		}
	}
}

func (s *Scrubber) replace(data []byte) []byte {
	for _, p := range s.pairs {
		if bytes.Contains(data, p.secret) {
			data = bytes.ReplaceAll(data, p.secret, p.placeholder)
		}
	}
	return data
}

// undecided returns how many bytes at the end of data may be the start of a secret.
func (s *Scrubber) undecided(data []byte) int {
	longest := 0
	for _, p := range s.pairs {
		for n := min(len(p.secret)-1, len(data)); n > longest; n-- {
			if bytes.HasPrefix(p.secret, data[len(data)-n:]) {
				longest = n
			}
		}
	}
	return longest
}

// Reader scrubs a stream. It holds back only bytes that may start a secret,
// so an event that ends in a newline passes at once.
func (s *Scrubber) Reader(from io.Reader) io.Reader { return &scrubReader{scrubber: s, from: from} }

type scrubReader struct {
	scrubber *Scrubber
	from     io.Reader
	// joined is reused for each read. ready and held may lie in it.
	joined      []byte
	ready, held []byte
	err         error
}

func (r *scrubReader) Read(p []byte) (int, error) {
	for len(r.ready) == 0 && r.err == nil && len(p) > 0 {
		var n int
		n, r.err = r.from.Read(p)
		r.joined = append(append(r.joined[:0], r.held...), p[:n]...)
		data := r.scrubber.replace(r.joined)
		cut := len(data)
		if !errors.Is(r.err, io.EOF) {
			cut -= r.scrubber.undecided(data)
		}
		r.ready, r.held = data[:cut], data[cut:]
	}
	n := copy(p, r.ready)
	if r.ready = r.ready[n:]; len(r.ready) > 0 {
		return n, nil
	}
	return n, r.err
}
