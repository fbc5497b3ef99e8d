package main

import (
	"strings"
	_ "time/tzdata" // Windows has no zone files
)

// posixNames spells the variables as the rest of the program looks them up: Path is PATH, and
// HOME and USER have values unless they were given some.
func posixNames(env []string) []string {
	var defaults, given []string
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		switch name = strings.ToUpper(name); name {
		case "USERPROFILE":
			defaults = append(defaults, "HOME="+value)
		case "USERNAME":
			defaults = append(defaults, "USER="+value)
		}
		given = append(given, name+"="+value)
	}
	return append(defaults, given...)
}
