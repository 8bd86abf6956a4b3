package compose

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"

	"foundry/internal/backend"
)

func TestConvertRefusesWhatItWouldDrop(t *testing.T) {
	for want, change := range map[string]func(*types.ServiceConfig){
		"":           func(*types.ServiceConfig) {},
		"privileged": func(s *types.ServiceConfig) { s.Privileged = true },
		"ulimits": func(s *types.ServiceConfig) {
			s.Ulimits = map[string]*types.UlimitsConfig{"nofile": {Single: 1}}
		},
		"healthcheck.start_interval": func(s *types.ServiceConfig) {
			s.HealthCheck.StartInterval = new(types.Duration(1))
		},
		"volumes.bind.propagation": func(s *types.ServiceConfig) {
			s.Volumes[0].Bind = &types.ServiceVolumeBind{Propagation: "shared"}
		},
		"networks.other": func(s *types.ServiceConfig) {
			s.Networks = map[string]*types.ServiceNetworkConfig{"other": nil}
		},
	} {
		mounts := []backend.Mount{{Source: "/a", Target: "/b", ReadOnly: true}}
		service := hardened(backend.Container{Name: "dev", Image: "image", Mounts: mounts}, backend.Owner{})
		change(&service)
		_, err := convert(service)
		if (err == nil) != (want == "") || err != nil && !strings.HasSuffix(err.Error(), ": "+want) {
			t.Errorf("with %q set, got %v", want, err)
		}
	}
}

func TestComposeReadsBackWhatWasRendered(t *testing.T) {
	texts := []string{"\tfirst\nsecond", " a\n b\n\n", "$HOME ${b}", "3.10", "null", "a: #b", "\x7f\u0085\u2028", ""}
	for _, text := range texts {
		file, err := Driver{}.Render(backend.Spec{
			Name: "box", File: "/compose.yaml", Subnet: netip.MustParsePrefix("127.0.0.0/27"),
			Main: &backend.Container{
				Name: "dev", Image: "image", Env: map[string]string{"VALUE": text},
				Limits: backend.Limits{Memory: 1 << 30},
				Mounts: []backend.Mount{{Source: "/from" + text + "x", Target: "/to"}},
			},
		})
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		files := []types.ConfigFile{{Content: file}}
		read, err := loader.LoadWithContext(t.Context(), types.ConfigDetails{ConfigFiles: files})
		if err != nil {
			t.Fatalf("%v in:\n%s", err, file)
		}
		dev := read.Services["dev"]
		if *dev.Environment["VALUE"] != text || dev.Volumes[0].Source != "/from"+text+"x" || dev.MemLimit != 1<<30 {
			t.Errorf("%q came back changed from:\n%s", text, file)
		}
	}
}
