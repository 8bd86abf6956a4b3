package record

import "foundry/internal/backend"

// RemoteGateway holds the settings of a gateway that runs in a pod of its own.
type RemoteGateway struct {
	Image string `json:"image"`
	// Secret is the Kubernetes Secret with its credentials. With none, the host sends them.
	Secret string `json:"secret,omitempty"`
}

// HasRemoteGateway reports whether the sandbox was made with --gateway remote.
func (r *Record) HasRemoteGateway() bool { return r.Settings.RemoteGateway.Image != "" }

// GatewayPod is the name of a remote gateway's container.
func GatewayPod(box *Sandbox) backend.ID { return backend.GatewayID(box.ProjectName()) }

// RemoteGatewayInfo is a remote gateway as commands report it. Its JSON is a contract.
type RemoteGatewayInfo struct {
	Pod string `json:"pod"`
	RemoteGateway
}

func describeRemoteGateway(box *Sandbox) *RemoteGatewayInfo {
	if !box.HasRemoteGateway() {
		return nil
	}
	return &RemoteGatewayInfo{string(GatewayPod(box)), box.Settings.RemoteGateway}
}
