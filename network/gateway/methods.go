package gateway

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// overrideHeaders make many servers treat a request as one of another method.
var overrideHeaders = []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"}

// methodsOf returns the methods that a server may take r for, its own first.
func methodsOf(r *http.Request) []string {
	var overrides []string
	for name, values := range r.Header {
		// To a server behind CGI, an underscore is a dash.
		if slices.Contains(overrideHeaders, http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-"))) {
			overrides = append(overrides, values...)
		}
	}
	for pair := range strings.FieldsFuncSeq(r.URL.RawQuery, func(c rune) bool { return c == '&' || c == ';' }) {
		pair, err := url.QueryUnescape(pair)
		if name, value, _ := strings.Cut(pair, "="); err == nil && (name == "_method" || name == "$httpMethod") {
			overrides = append(overrides, value)
		}
	}
	named := strings.Fields(strings.ToUpper(strings.ReplaceAll(strings.Join(overrides, ","), ",", " ")))
	slices.Sort(named)
	return append([]string{r.Method}, slices.Compact(named)...)
}
