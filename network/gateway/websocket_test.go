package gateway

import (
	"crypto/tls"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/net/websocket"

	"foundry/credentials"
)

func TestTokensOnAWebSocketAreCountedReplyByReply(t *testing.T) {
	r := newRig(t)
	r.grant("api.test").Provider = credentials.OpenAI
	// A frame has three ways to give its length.
	sizes := []int{0, 200, 70000}
	r.serve("api.test", websocket.Handler(func(socket *websocket.Conn) {
		for _, size := range sizes {
			fmt.Fprintf(socket, `{"text":%q,"usage":{"total_tokens":42}}`, strings.Repeat("x", size))
		}
	}).ServeHTTP)
	r.start()
	conn, _ := r.connectTo("api.test:443")
	config := must(websocket.NewConfig("wss://api.test/", "https://api.test"))
	config.Header.Set("Authorization", "Bearer "+placeholder)
	socket := must(websocket.NewClient(config, tls.Client(conn, r.trust("api.test"))))
	for range sizes {
		var text string
		check(t, websocket.Message.Receive(socket, &text))
	}
	equal(t, r.Usage().Tokens, 3*42)
}

func TestUnderABudgetAWebSocketIsSentBackToHTTP(t *testing.T) {
	r := newRig(t)
	r.grant("api.test").Provider, r.config.Settings.MaxTokens = credentials.OpenAI, 1000
	api := r.serve("api.test", nil)
	r.start()
	curl := []string{"-sSi", "--http1.1", "-H", "Authorization: Bearer " + placeholder, "https://api.test"}
	has(t, r.run("curl", append(curl, "-H", "Connection: upgrade", "-H", "Upgrade: websocket")...), " 426 ", "budget")
	api.saw(t, 0)
	has(t, r.run("curl", curl...), "hello")
}

func TestAMessageInFragmentsIsOneReply(t *testing.T) {
	frame := func(first byte, payload string) string { return string([]byte{first, byte(len(payload))}) + payload }
	const text, ping, last = 0x01, 0x89, 0x80
	stream := frame(text, `{"usage":{"total_to`) + frame(ping, "") + frame(ping, "hi") + frame(last, `kens":42}}`)
	var spent int64
	m := socketMeter{spend: func(tokens int64) { spent += tokens }}
	for _, one := range []byte(stream + stream) {
		must(m.Write([]byte{one}))
	}
	equal(t, spent, 2*42)
}
