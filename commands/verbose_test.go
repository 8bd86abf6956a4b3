package commands

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"foundry/credentials"
	"foundry/internal/terminal"
)

func TestTheLogHoldsNoSecret(t *testing.T) {
	const key = "sk-ant-real-0123456789abcdef"
	t.Setenv("ANTHROPIC_API_KEY", key)
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	printer := terminal.NewPrinter(terminal.Streams{Err: file, Getenv: os.Getenv})
	log := logWriter{printer, credentials.Known(nil, os.Getenv)}
	for _, record := range []string{"fetch https://me:hunter2@example.test/r", "push " + key, "branch \x1b[2J"} {
		fmt.Fprintln(log, record)
	}
	if err := file.Close(); err != nil {
		t.Fatal(err)
	}
	const want = "fetch https://***@example.test/r\n" +
		"(a line that holds ANTHROPIC_API_KEY is left out)\n" +
		"branch \\x1b[2J\n"
	if got, err := os.ReadFile(file.Name()); err != nil || string(got) != want {
		t.Errorf("got %q, %v", got, err)
	}
}
