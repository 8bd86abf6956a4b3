package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

// Notify says how the user is told that a sandbox needs them.
type Notify struct {
	Desktop Switch      `yaml:"desktop" scope:"user" enum:"auto,true,false" default:"auto"`
	Command CommandLine `yaml:"command" scope:"user"`
}

// Switch is a truth value that can be left to foundry.
type Switch string

// The positions of a Switch.
const (
	Auto Switch = "auto"
	On   Switch = "true"
	Off  Switch = "false"
)

// CommandLine is a program's name, or a list of that and its arguments as JSON. Unlike other lists, it may repeat an
// item, and replaces an earlier layer's as a whole.
type CommandLine string

// Args returns the program and its arguments, or nothing.
func (c CommandLine) Args() []string {
	if list := Install(c).Commands(); list != nil || c == "" {
		return list
	}
	return []string{string(c)}
}

// Validate refuses what would fail only later, where nobody is looking.
func (c CommandLine) Validate() error {
	args := c.Args()
	switch {
	case len(args) == 0:
		return nil
	case args[0] == "":
		return errors.New("its program is empty")
	case filepath.IsAbs(args[0]), strings.HasPrefix(args[0], "~/"):
		return nil
	case strings.ContainsAny(args[0], " \t["):
		return errors.New(`no shell reads it: write it as a list of quoted words, such as ["say", "done"]`)
	case strings.Contains(args[0], "/"):
		return fmt.Errorf("%q is a relative path: start it with / or ~/", args[0])
	}
	return nil
}

// An argument may be the URL of a webhook.
func (c CommandLine) redacted() string {
	if args := c.Args(); len(args) > 1 {
		return "[" + args[0] + ", " + hidden + "]"
	}
	return string(c)
}
