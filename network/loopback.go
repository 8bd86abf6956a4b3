package network

// Loopback returns one target on the host's loopback that the rules allow, if there is any.
func (p *Policy) Loopback() (Target, bool) {
	if spelled := p.HostPorts(); len(spelled) > 0 {
		return spelled[0], true
	}
	for _, host := range []string{"localhost", "127.0.0.1", "::1"} {
		if ports := p.Ports(host); len(ports) > 0 {
			return Target{host, ports[0]}, true
		}
	}
	return Target{}, false
}
