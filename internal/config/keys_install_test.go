package config

import "testing"

func TestALaterInstallReplacesAnEarlierOne(t *testing.T) {
	installOf := func(user, project string) Install {
		return resolve(t, userEnv(t, user), Repo{Project: []byte(project)}, false).Config.Install
	}
	same(t, installOf("", ""), InstallAuto)
	same(t, installOf("install: [a]", "install: none"), InstallNone)
	same(t, installOf("install: [a]", "install: [b && c, 1, b && c]").Commands(), []string{"b && c", "1", "b && c"})
	_, err := Load(userEnv(t, "install: npm ci"), Repo{})
	expect(t, err, `"npm ci" is not valid`)
}
