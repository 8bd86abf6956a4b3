package image

import "testing"

func TestAProfileOnlyAddsToThePath(t *testing.T) {
	for probed, want := range map[string]string{
		"": "", "/bin": "", "/nvm:/usr/bin:.:/bin:/games:/nvm": "/nvm:$PATH:/games", "/own": "/own:$PATH",
	} {
		if got := (Profile{Env: map[string]string{"PATH": probed}}).AddedPath("/opt/bin:/usr/bin:/bin"); got != want {
			t.Errorf("%s: got %q, want %q", probed, got, want)
		}
	}
}
