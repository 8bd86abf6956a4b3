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

func TestAServicesValuesAreTakenAsWritten(t *testing.T) {
	const file = `
x-shared: &shared {PY: 3.10, ZIP: 01234}
services:
  db:
    init: true
    ports: [5432]
    environment: {<<: *shared, DAY: 2024-01-02, HEX: 0x1F, BIG: 123456789012345678901, ON: True, 1: .inf, FROM: null}
`
	same(t, resolve(t, userEnv(t, file), Repo{}, false).Config.Services["db"], `{"environment":{"1":".inf",`+
		`"BIG":"123456789012345678901","DAY":"2024-01-02","FROM":null,"HEX":"0x1F",`+
		`"ON":"True","PY":"3.10","ZIP":"01234"},"init":true,"ports":[5432]}`)
}
