package guest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"foundry/internal/proctree"
)

// addedProgram is one of AddedPrograms, as a sandbox has it.
type addedProgram struct {
	ProgramSettings
	name string
	// self is the guest's own file, to which the program's name is a link in a folder of path.
	self, path string
	// notes is a folder for what is worth remembering while the container runs.
	notes string
	glibc bool
	show  func(FetchEvent)
}

// runAddedProgram returns only if the program can't be run, or isn't to be.
func runAddedProgram(name string, args []string) (code int, err error) {
	p := addedProgram{
		name: name, self: "/foundry/relay", path: os.Getenv("PATH"), notes: "/tmp/.foundry-programs",
		glibc: hasGlibc("/"), show: showOnStderr(),
	}
	settings, err := os.ReadFile("/foundry/etc/" + ProgramsFile)
	if err == nil {
		err = json.Unmarshal(settings, &p.ProgramSettings)
	}
	if err != nil {
		return CodeUnavailable, err
	}
	if os.Getenv(FetchOnly) != "" {
		return p.getReady()
	}
	file, before, err := p.choose()
	if err != nil {
		return CodeUnavailable, err
	}
	if err := announce(name, args); err != nil {
		p.show(FetchEvent{FetchWarning, fmt.Sprintf("the state of %s is not reported: %v", name, err)})
	}
	err = syscall.Exec(file, slices.Concat(before, args), os.Environ())
	if errors.Is(err, syscall.ENOEXEC) && proctree.IsText(file) {
		err = syscall.Exec(proctree.Shell, slices.Concat([]string{"sh", file}, args), os.Environ())
	}
	return 126, fmt.Errorf("run %s: %w", file, err)
}

// getReady fetches the program if its name would have the guest do so.
func (p addedProgram) getReady() (code int, err error) {
	if first, missing := proctree.LookPath(p.name, p.path, "."); missing != nil || !sameFile(first, p.self) {
		return 0, nil //nolint:nilerr // The PATH doesn't lead here, so there is nothing to get.
	}
	p.show = func(event FetchEvent) { err = errors.Join(err, json.NewEncoder(os.Stdout).Encode(event)) }
	if _, _, failure := p.choose(); failure != nil {
		p.show(FetchEvent{FetchFailed, failure.Error()})
		code = CodeUnavailable
	}
	return code, err
}

// choose returns the file to run, and the arguments that go before the user's.
func (p addedProgram) choose() (file string, before []string, err error) {
	// A session's server and its clients must be of one version, whatever is updated or installed meanwhile.
	if file, err := filepath.EvalSymlinks(filepath.Join(p.notes, p.name)); err == nil {
		return file, []string{p.name}, nil
	}
	file, before = p.stored()
	if file != "" && p.Pinned[p.name] != "" {
		return file, before, nil
	}
	own := p.own()
	unfit := p.whyUnfit(own)
	if unfit == "" {
		return own, []string{p.name}, nil
	}
	if file == "" {
		err = p.fetch()
		file, before = p.stored()
	}
	if file == "" {
		return p.makeDo(own, unfit, cmp.Or(err, errors.New("it was fetched, but the tool store doesn't show it")))
	}
	if p.name == "tmux" && os.MkdirAll(p.notes, 0o777) == nil {
		_ = os.Symlink(file, filepath.Join(p.notes, p.name)) // It fails if another has just done so, or /tmp is full.
	}
	return file, before, nil
}

// makeDo finds the next best thing to a program that can't be fetched.
func (p addedProgram) makeDo(own, unfit string, cause error) (file string, before []string, err error) {
	warning := unfit + ", but is run, as foundry can't fetch its own"
	if script := p.linked(p.name); script != "" {
		own, warning = script, p.name+" is run by the Node on the PATH, as foundry can't fetch one for it"
	}
	if own == "" {
		return "", nil, fmt.Errorf("%s, and foundry can't add it: %w", unfit, cause)
	}
	p.show(FetchEvent{FetchWarning, fmt.Sprintf("%s: %v", warning, cause)})
	return own, []string{p.name}, nil
}

// stored is like choose for what the tool store has. file is "" if anything is missing.
func (p addedProgram) stored() (file string, before []string) {
	if file = p.linked(p.name); file == "" {
		return "", nil
	}
	start, _ := readStart(file, 256)
	if options, needs := NeedsNode(start); needs {
		return p.linked(Node), slices.Concat([]string{Node}, options, []string{file})
	}
	return file, []string{p.name}
}

// linked follows a link of the tool store to its end, so that an update changes nothing for a program that runs.
func (p addedProgram) linked(name string) string {
	file, err := filepath.EvalSymlinks(filepath.Join(p.Links, ProgramLink(name, cmp.Or(p.Pinned[name], Latest))))
	if err != nil || !p.glibc {
		return ""
	}
	return file
}
