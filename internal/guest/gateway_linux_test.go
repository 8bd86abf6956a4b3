package guest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func TestTheGatewaysAnswerIsItsBodyOrItsReason(t *testing.T) {
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		check(t, err)
		if r.URL.Path == "/refused" {
			http.Error(w, "foundry: not\x1bsigned", http.StatusForbidden)
		} else {
			fmt.Fprintf(w, "got %s", body)
		}
	}))
	defer gateway.Close()
	for path, want := range map[string]string{"/echo": "got a\r\n\r\nb <nil>", "/refused": " not signed"} {
		var got []byte
		read := func(body io.Reader) (err error) { got, err = io.ReadAll(body); return err }
		proxy := gateway.Listener.Addr().String()
		err := postToGateway(proxy, "http://gateway.test"+path, []byte("a\r\n\r\nb"), time.Minute, read)
		equal(t, path, fmt.Sprintf("%s %v", got, err), want)
	}
}
