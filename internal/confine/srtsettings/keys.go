package srtsettings

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// sections lists the keys at the top of the file and in each section. An unsupported
// key asks for something that foundry doesn't do, and an irrelevant one needs no warning.
var sections = map[string]struct{ used, unsupported, irrelevant string }{
	"": {
		used:        "network filesystem credentials",
		unsupported: "enableWeakerNestedSandbox enableWeakerNetworkIsolation allowAppleEvents git",
		irrelevant: "$schema ignoreViolations ripgrep mandatoryDenySearchDepth allowPty seccomp " +
			"bwrapPath socatPath javaAgentJarPath windows",
	},
	"network": {
		used: "allowedDomains deniedDomains deniedResolvedAddresses",
		unsupported: "allowUnixSockets allowAllUnixSockets allowLocalBinding allowMachLookup " +
			"httpProxyPort socksProxyPort mitmProxy tlsTerminate parentProxy",
		irrelevant: "deniedDomainReasons strictAllowlist",
	},
	"filesystem":  {used: "allowWrite denyWrite denyRead allowRead", unsupported: "disabled allowGitConfig"},
	"credentials": {used: "files envVars", unsupported: "allowPlaintextInject awsPairs sigv4"},
}

// checkKeys refuses what encoding/json would pass over, since it may be a lost
// denial: a key that is unknown, is in another case, or stands twice.
func (r *reader) checkKeys(value hujson.Value, path string) (err error) {
	switch value := value.Value.(type) {
	case *hujson.Array:
		for _, entry := range value.Elements {
			err = cmp.Or(err, r.checkKeys(entry, path))
		}
	case *hujson.Object:
		section, isSection := sections[path]
		valid := strings.Fields(section.used + " " + section.unsupported + " " + section.irrelevant)
		seen := map[string]bool{}
		for _, member := range value.Members {
			name := member.Name.Value.(hujson.Literal).String()
			key, offset := strings.TrimPrefix(path+"."+name, "."), member.Value.StartOffset
			switch {
			case isSection && !slices.Contains(valid, name):
				slices.Sort(valid)
				return r.errorAt(offset, key, fmt.Errorf("unknown key; valid here: %s", strings.Join(valid, ", ")))
			case seen[strings.ToLower(name)]:
				return r.errorAt(offset, key, errors.New("the key stands twice"))
			case slices.Contains(strings.Fields(section.used), name):
				err = cmp.Or(err, r.checkKeys(member.Value, key))
			case slices.Contains(strings.Fields(section.unsupported), name) && isSet(member.Value):
				r.Ignored = append(r.Ignored, key)
			}
			seen[strings.ToLower(name)] = true
		}
	}
	return err
}

func isSet(value hujson.Value) bool {
	list, isList := value.Value.(*hujson.Array)
	return value.Value.Kind() != 'n' && value.Value.Kind() != 'f' && (!isList || len(list.Elements) > 0)
}
