package commands

import "testing"

func TestTokenCounts(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, "1200": 1200, "1,000,000": 1e6, "500k": 5e5, "1.5M": 15e5,
		"": -1, "-1": -1, "0.2": -1, "nan": -1, "inf": -1, "many": -1,
	} {
		if got, err := parseTokens(text); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("%q: got %d, %v, want %d", text, got, err, want)
		}
	}
}
