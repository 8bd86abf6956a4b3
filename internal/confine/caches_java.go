package confine

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"foundry/internal/safefs"
)

// useMavenRepository puts a local repository in front of the user's. Only Maven 3.9 and later can read two, and only
// those read MAVEN_ARGS, so an older one stays with the user's.
func (v variables) useMavenRepository(l lasting, links *linker) {
	users := filepath.Join(l.userHome, ".m2", "repository")
	chosen := strings.Contains(v["MAVEN_ARGS"]+v["MAVEN_OPTS"], "maven.repo.local")
	// Maven's script splits and expands the variable, and knows no quotes.
	if chosen || links.canWrite(users) || strings.ContainsAny(l.Cache+users, " \t\n*?[,") {
		return
	}
	v["MAVEN_ARGS"] = strings.TrimSpace("-Dmaven.repo.local=" + filepath.Join(l.Cache, "maven") +
		" -Dmaven.repo.local.tail=" + users + " " + v["MAVEN_ARGS"])
}

// useGradleHome moves the folder, since Gradle can't start unless it may write there.
func (v variables) useGradleHome(l lasting, dir string, links *linker) {
	users := cmp.Or(os.Getenv("GRADLE_USER_HOME"), filepath.Join(l.userHome, ".gradle"))
	if links.canWrite(cmp.Or(v["GRADLE_USER_HOME"], users)) {
		return
	}
	v["GRADLE_USER_HOME"] = filepath.Join(l.Cache, "gradle")
	if safefs.Exists(filepath.Join(users, "caches", "modules-2")) {
		v["GRADLE_RO_DEP_CACHE"] = cmp.Or(v["GRADLE_RO_DEP_CACHE"], filepath.Join(users, "caches"))
	}
	links.forLockFiles(l, dir, users, "gradle/wrapper/gradle-wrapper.properties", func(string) {
		// The pattern is valid. The wrapper must write its lock beside what these find.
		unpacked, _ := fs.Glob(os.DirFS(users), "wrapper/dists/*/*/*")
		for _, name := range unpacked {
			if _, err := os.Stat(filepath.Join(users, name, "bin")); err == nil || path.Ext(name) == ".ok" {
				links.one(l.Cache, "gradle/"+name, filepath.Join(users, name))
			}
		}
	})
}
