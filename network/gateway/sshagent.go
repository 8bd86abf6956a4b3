package gateway

import (
	"encoding/binary"
	"errors"
	"io"
	"net"

	"foundry/internal/audit"
	"foundry/network/relay"
)

// SSHAgentSocket is what SSH_AUTH_SOCK must be in a sandbox with Settings.SSHAgent.
const SSHAgentSocket = "/dev/shm/foundry-ssh-agent"

// The numbers of the ssh agent protocol.
const (
	agentFailure   = 5
	agentList      = 11
	agentSign      = 13
	agentExtension = 27

	maxAgentMessage = 256 << 10
)

// serveSSHAgent passes on requests to list keys and to sign, and no others.
func (g *Gateway) serveSSHAgent(c *client) {
	defer relay.Hangup(c)
	c.clearDeadline()
	for {
		request, err := readAgentMessage(c)
		if err != nil || writeAgentMessage(c, g.answerSSHAgent(request)) != nil {
			return
		}
	}
}

func (g *Gateway) answerSSHAgent(request []byte) []byte {
	served := map[byte]string{agentList: "list", agentSign: "sign"}
	event := audit.Event{Kind: audit.SSHAgent, Detail: served[request[0]]}
	if event.Detail == "" {
		// Every ssh offers an extension, and does without.
		if request[0] != agentExtension {
			g.recorder.record(event, forbidden("ssh_agent", "the ssh agent only lists keys and signs"))
		}
		return []byte{agentFailure}
	}
	g.recorder.allowed(event)
	reply, err := askAgent(g.config.Getenv("SSH_AUTH_SOCK"), request)
	if err != nil {
		g.config.Log.Printf("the host's ssh agent: %v", err)
		return []byte{agentFailure}
	}
	return reply
}

func askAgent(socket string, request []byte) ([]byte, error) {
	agent, err := net.Dial("unix", socket)
	if err != nil {
		return nil, err
	}
	defer relay.Hangup(agent)
	if err := writeAgentMessage(agent, request); err != nil {
		return nil, err
	}
	return readAgentMessage(agent)
}

func readAgentMessage(r io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size == 0 || size > maxAgentMessage {
		return nil, errors.New("the message has an impossible length")
	}
	message := make([]byte, size)
	_, err := io.ReadFull(r, message)
	return message, err
}

func writeAgentMessage(w io.Writer, message []byte) error {
	_, err := w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...))
	return err
}
