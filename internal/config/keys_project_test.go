package config

import "testing"

func TestAPackageCannotBeAnOption(t *testing.T) {
	for name, valid := range map[Package]bool{
		"g++": true, "jq=1.6-2": true, "libc6:i386": true, "perl-Git": true,
		"--allow-unauthenticated": false, "jq zsh": false, "git-": false, "lib*": false, "": false,
	} {
		if err := name.Validate(); (err == nil) != valid {
			t.Errorf("%q: got %v", name, err)
		}
	}
}
