package sudo

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// account is a line of /etc/passwd, or the start of one of /etc/group.
type account struct {
	name        string
	id, gid     uint32
	home, shell string
}

// findAccount looks for a name, or for an id that is written as #ID. An id needs no entry.
func findAccount(file, wanted string) (account, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return account{}, err
	}
	for line := range strings.Lines(string(text)) {
		fields := append(strings.Split(strings.TrimSpace(line), ":"), make([]string, 6)...)
		if id, ok := parseID(fields[2]); ok && (fields[0] == wanted || "#"+fields[2] == wanted) {
			gid, _ := parseID(fields[3]) // a group has its members here
			return account{fields[0], id, gid, fields[5], fields[6]}, nil
		}
	}
	if id, ok := parseID(strings.TrimPrefix(wanted, "#")); ok && wanted[0] == '#' || wanted == "root" {
		return account{name: wanted, id: id, gid: id, home: "/"}, nil
	}
	return account{}, fmt.Errorf("%s has no entry for %s", file, wanted)
}

func parseID(text string) (uint32, bool) {
	id, err := strconv.ParseUint(text, 10, 32)
	return uint32(id), err == nil
}

// systemFolders are where root's programs lie.
var systemFolders = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}

// variables returns what the command's environment gains, in order. It loses nothing, since the way to the gateway is
// in it. Root keeps the sandbox's home unless it is asked not to, for the package tools' settings there.
func (o options) variables(user account, getenv func(string) string) []string {
	path := strings.FieldsFunc(getenv("PATH"), func(r rune) bool { return r == ':' })
	for _, folder := range systemFolders {
		if !slices.Contains(path, folder) {
			path = append(path, folder)
		}
	}
	env := []string{
		"PATH=" + strings.Join(path, ":"), "USER=" + user.name, "LOGNAME=" + user.name,
		"SUDO_USER=" + cmp.Or(getenv("USER"), "dev"), fmt.Sprintf("SUDO_COMMAND=%.4096s", strings.Join(o.command, " ")),
		fmt.Sprint("SUDO_UID=", os.Getuid()), fmt.Sprint("SUDO_GID=", os.Getgid()),
	}
	if o.login || o.setHome || user.id != 0 && !o.keepHome {
		env = append(env, "HOME="+user.home)
	}
	return append(env, o.env...)
}
