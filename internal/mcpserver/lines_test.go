package mcpserver

import (
	"bufio"
	"io"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestEachLineGetsAnAnswer(t *testing.T) {
	serverIn, client := io.Pipe()
	answers, serverOut := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		err := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil).Run(t.Context(), newTransport(serverIn, serverOut))
		serverIn.CloseWithError(err)
		serverOut.CloseWithError(err)
		ended <- err
	}()
	ping := func(id string) string { return `{"jsonrpc":"2.0","method":"ping","id":` + id + `}` }
	reader := bufio.NewReader(answers)
	for _, c := range []struct{ line, answer string }{
		{
			"\ufeff" + `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-03-26"}}`,
			"serverInfo",
		},
		{ping("2") + ping("3"), `"id":null,"error":{"code":-32700`},
		{"null", "-32600"},
		{ping("{}"), "-32600"},
		{"[]", "empty"},
		{"[" + ping("4") + "," + ping("4") + "]", "has been used"},
		{"[" + ping("5") + "," + ping("6") + "]", `[{"jsonrpc":"2.0","id":5,"result"`},
		{ping(`"` + strings.Repeat("x", maxLine) + `"`), "may have"},
		{ping("7") + " \t", `"id":7,"result"`},
	} {
		if _, err := io.WriteString(client, c.line+"\n"); err != nil {
			t.Fatal(err)
		}
		if answer, err := reader.ReadString('\n'); err != nil || !strings.Contains(answer, c.answer) {
			t.Fatalf("%.80s: got %q, %v; want %s", c.line, answer, err, c.answer)
		}
	}
	client.CloseWithError(io.EOF)
	if err := <-ended; err != nil {
		t.Error(err)
	}
}
