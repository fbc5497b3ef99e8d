package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// manySkills installs about as many skills, of about the size, as the Python Hermes ships.
func manySkills(in *installation) (err error) {
	for i := range 75 {
		dir := filepath.Join(in.home, ".hermes", "skills", fmt.Sprint("category-", i%15), fmt.Sprint("skill-", i))
		text := fmt.Sprintf("---\nname: skill-%d\ndescription: Do the task that has the number %[1]d\nversion: 1.0.0\nplatforms: [linux, macos]\n"+
			"metadata:\n  hermes:\n    tags: [one, two, three]\n---\n%s", i, strings.Repeat("Run the command, and read what it prints.\n", 300))
		err = errors.Join(err, os.MkdirAll(filepath.Join(dir, "references"), 0o700), os.WriteFile(filepath.Join(dir, "SKILL.md"), []byte(text), 0o600))
	}
	return err
}
