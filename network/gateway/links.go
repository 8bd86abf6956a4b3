package gateway

import (
	"fmt"

	"foundry/network/relay"
)

// Link leads from a port of the sandbox's localhost to one of its services.
type Link struct {
	Port uint16 `json:"port"`
	// To is SERVICE:PORT.
	To string `json:"to"`
}

// openLinks has the relay carry the links by itself. A port that a program in
// the sandbox has taken doesn't cost the sandbox its network.
func (s *session) openLinks() {
	for _, link := range s.gateway.config.Settings.Links {
		address := fmt.Sprintf("127.0.0.1:%d", link.Port)
		order := relay.Request{Op: relay.Listen, Network: "tcp", Address: address, To: link.To}
		if _, _, err := s.order(order); err != nil {
			s.gateway.config.Log.Printf("%s doesn't lead to %s: %v", order.Address, link.To, err)
		}
	}
}
