package files

import (
	"slices"

	"foundry/internal/safefs"
)

// IsCache reports whether a folder of the sandbox's home holds only what tools download again.
func IsCache(entry safefs.Entry) bool {
	// pnpm keeps its store here where PNPM_HOME is ~/.local/bin. A program of that name is the user's.
	if entry.Path == ".local/bin/store" {
		return entry.Info.IsDir()
	}
	return slices.Contains([]string{
		".cache", ".npm", ".yarn/berry/cache", ".pnpm-store", ".local/share/pnpm/store", ".bun/install/cache",
		"go/pkg", ".cargo/registry", ".cargo/git", ".rustup/toolchains", ".gradle/caches", ".gradle/wrapper",
		".m2/repository", ".nuget/packages", ".vscode-server/bin", ".cursor-server/bin",
	}, entry.Path)
}
