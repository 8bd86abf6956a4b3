package compose

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"
)

func TestConvertRefusesWhatItWouldDrop(t *testing.T) {
	for want, change := range map[string]func(*types.ServiceConfig){
		"":                           func(*types.ServiceConfig) {},
		"privileged":                 func(s *types.ServiceConfig) { s.Privileged = true },
		"ulimits":                    func(s *types.ServiceConfig) { s.Ulimits = map[string]*types.UlimitsConfig{"nofile": {Single: 1}} },
		"healthcheck.start_interval": func(s *types.ServiceConfig) { s.HealthCheck.StartInterval = new(types.Duration(1)) },
		"volumes.bind.propagation": func(s *types.ServiceConfig) {
			s.Volumes[0].Bind = &types.ServiceVolumeBind{Propagation: "shared"}
		},
		"networks.other": func(s *types.ServiceConfig) { s.Networks = map[string]*types.ServiceNetworkConfig{"other": nil} },
	} {
		service := Hardened("dev", "image", Owner{})
		service.Volumes = append(service.Volumes, Bind("/a", "/b", true))
		change(&service)
		if _, err := convert(service); (err == nil) != (want == "") || err != nil && !strings.HasSuffix(err.Error(), ": "+want) {
			t.Errorf("with %q set, got %v", want, err)
		}
	}
}

func TestComposeReadsBackWhatWasMarshalled(t *testing.T) {
	for _, text := range []string{"\tfirst\nsecond", " a\n b\n\n", "$HOME ${b}", "3.10", "null", "a: #b", "\x7f\u0085\u2028", ""} {
		project := NewProject("box", "/compose.yaml", Owner{}, netip.MustParsePrefix("127.0.0.0/27"))
		service := Hardened("dev", "image", Owner{})
		service.Environment, service.MemLimit = types.MappingWithEquals{"VALUE": &text}, 1<<30
		service.Volumes = append(service.Volumes, Bind("/from"+text+"x", "/to", false))
		project.Services["dev"] = service
		file, err := Marshal(project)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		read, err := loader.LoadWithContext(t.Context(), types.ConfigDetails{ConfigFiles: []types.ConfigFile{{Content: file}}})
		if err != nil {
			t.Fatalf("%v in:\n%s", err, file)
		}
		dev := read.Services["dev"]
		if *dev.Environment["VALUE"] != text || dev.Volumes[0].Source != "/from"+text+"x" || dev.MemLimit != 1<<30 {
			t.Errorf("%q came back changed from:\n%s", text, file)
		}
	}
}
