package gatewayd

import (
	"fmt"
	"testing"
)

func TestPortSpellings(t *testing.T) {
	for spec, want := range map[string]string{
		"3000": "[{3000 3000 }]", "8080:80": "[{8080 80 }]", "0:80": "[{0 80 }]", ":80": "[{0 80 }]",
		"80/tcp":          "[{80 80 }]",
		"127.0.0.1:81:80": "[{81 80 }]", "localhost:81:80": "[{81 80 }]", "81-82:91-92": "[{81 91 } {82 92 }]",
		"": "[]", "0": "[]", "web": "[]", "70000": "[]", "53/udp": "[]", "0.0.0.0:80:80": "[]",
		"81-82:90": "[]", "1-2000": "[]",
	} {
		if got, err := ParsePorts([]string{spec}); fmt.Sprint(got) != want || (err != nil) != (want == "[]") {
			t.Errorf("%q: got %v, %v, want %s", spec, got, err, want)
		}
	}
}
