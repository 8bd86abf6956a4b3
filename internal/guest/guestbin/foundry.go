package guestbin

import (
	"os"
	"path/filepath"

	"foundry/internal/fault"
	"foundry/state"
)

// LocateFoundry returns the path of the whole of this foundry as a static Linux program for arch, which a remote
// gateway runs. That is the running binary if it fits, or else foundry-linux-<arch> from where Locate looks.
func LocateFoundry(arch string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if self, err = state.RealPath(self); err != nil {
		return "", err
	}
	arch, machine, err := parseArch(arch)
	if err != nil {
		return "", err
	}
	name, dir := "foundry-linux-"+arch, filepath.Dir(self)
	beside := filepath.Join(dir, name)
	for _, candidate := range []string{self, beside, filepath.Join(dir, "..", "lib", "foundry", name)} {
		if _, ok := fits(candidate, machine); ok && releaseOf(candidate) == releaseOf(self) {
			return state.RealPath(candidate)
		}
	}
	const missing = "a remote gateway needs this version of foundry as a static program for linux/%s"
	return "", fault.New(fault.Gateway, missing, arch).
		Hint("take foundry from this version's archive for linux/%s, and save it as %s", arch, beside)
}
