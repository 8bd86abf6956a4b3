package commands

import (
	"regexp"
	"strings"

	"github.com/urfave/cli/v2"
)

// flagFacts is what a flag's line in the help tells of it.
type flagFacts struct {
	// value names what it takes, such as "SRC:DEST[:ro]". It is "" for a switch.
	value      string
	repeatable bool
	// hostFile says that the value is a file on the host, and not "the repository's `FILE`".
	hostFile bool
	// choices are the values of a usage that ends like "`MODE`: a, b or c".
	choices []string
}

func aboutFlag(flag cli.Flag) (about flagFacts) {
	generic, ok := flag.(*cli.GenericFlag)
	if !ok {
		return about
	}
	usage, repeatable := strings.CutSuffix(generic.Usage, " (repeatable)")
	about = flagFacts{value: "VALUE", repeatable: repeatable}
	if parts := strings.Split(usage, "`"); len(parts) == 3 {
		about.value = parts[1]
	}
	about.hostFile = about.value == "FILE" && !strings.Contains(usage, "repository's `FILE`")
	if listed := regexp.MustCompile(`: ((?:[a-z-]+, )*[a-z-]+ or [a-z-]+)$`).FindStringSubmatch(usage); listed != nil {
		about.choices = strings.Split(strings.Replace(listed[1], " or ", ", ", 1), ", ")
	}
	return about
}
