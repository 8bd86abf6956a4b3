package credentials

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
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
