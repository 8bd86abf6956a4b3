//go:build amd64 || arm64

package sudo

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"foundry/internal/proctree"
)

// installMissing is InstallFlag. The package tool's output goes to stderr.
func installMissing(names []string) error {
	missing, err := missingPackages("", names)
	if err != nil || len(missing) == 0 {
		return err
	}
	fmt.Fprintln(os.Stderr, "installing", strings.Join(missing, ", "))
	if err := become(Owner{}); err != nil {
		return err
	}
	install := []string{"apk", "add", "--"}
	if _, err := os.Stat(dpkgStatus); err == nil {
		install = []string{"apt-get", "install", "-qq", "--no-remove", "--"}
		// An earlier attempt may have been cut short. If either fails, the install may still work, or says why not.
		runTool("dpkg", "--configure", "-a")
		runTool("apt-get", "update", "-qq")
	}
	// One name that it doesn't know makes the tool install none.
	if !runTool(slices.Concat(install, missing)...) && len(missing) > 1 {
		for _, name := range missing {
			runTool(append(slices.Clone(install), name)...)
		}
	}
	return listMissing(missing)
}

func listMissing(names []string) error {
	missing, err := missingPackages("", names)
	if err == nil {
		_, err = fmt.Println(strings.Join(missing, "\n"))
	}
	return err
}

// runTool reports whether a program of the system's succeeded. It has to be called on the thread that is traced.
func runTool(args ...string) bool {
	env := append(os.Environ(), "DEBIAN_FRONTEND=noninteractive", "PATH="+strings.Join(systemFolders, ":"))
	var status syscall.WaitStatus
	pid, err := proctree.Start(args, &syscall.ProcAttr{Env: proctree.LastValues(env), Files: []uintptr{0, 2, 2}})
	if err == nil {
		status, _, err = waitFor(pid)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", args[0], err)
	}
	return err == nil && status == 0
}
