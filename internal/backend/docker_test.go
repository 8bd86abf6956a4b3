//go:build acceptance

package backend_test

import (
	"net/netip"
	"os"
	"testing"

	"foundry/compose"
	"foundry/internal/backend"
	"foundry/network"
)

func TestDockerKeepsTheContract(t *testing.T) {
	host := os.Getenv("DOCKER_HOST")
	if host == "" {
		t.Fatal("this test needs the private engine: run it with scripts/with-engine")
	}
	docker, err := compose.Driver{}.Open(t.Context(), backend.Endpoint{Host: host}, nil)
	if err != nil {
		t.Fatal(err)
	}
	lister, err := backend.As[backend.SubnetLister](docker)
	if err != nil {
		t.Fatal(err)
	}
	taken, err := lister.Subnets(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	// The acceptance tests lease their pools above this one.
	subnet, err := network.FreeSubnet(netip.MustParsePrefix("10.63.0.0/16"), taken)
	if err != nil {
		t.Fatal(err)
	}
	testContract(t, docker, "foundry-test:latest", subnet)
}
