// Package skills finds, reads and changes skills: folders with a SKILL.md that tells the agent
// how to do one kind of task.
package skills

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"hermes/internal/guard/inject"
)

// Main is the file that makes a folder a skill.
const Main = "SKILL.md"

// Limits on a skill.
const (
	MaxMainChars = 100_000 // when it is written or installed; the Python Hermes ships longer ones
	MaxFileBytes = 1 << 20
	MaxFiles     = 500
)

// Origin is where a skill is kept.
type Origin string

const (
	Own      Origin = "own" // in the profile's home
	External Origin = "external"
	Bundled  Origin = "bundled"
)

// Skill is one skill, as its front matter describes it.
type Skill struct {
	Front
	Category string
	Origin   Origin
	Dir      string // blank for a bundled one
	main     string // Main, in the case that its folder has it
	parse    func() (Front, string, error)
	Files    fs.FS
	Broken   error // why it cannot be used
}

// Instructions reads what follows the front matter.
func (s Skill) Instructions() (string, error) {
	_, body, err := s.parse()
	return body, cmp.Or(s.Broken, err)
}

// Front is the YAML at the top of a SKILL.md.
type Front struct {
	Name          string `yaml:"name" json:",omitzero"`
	Description   string `yaml:"description" json:",omitzero"`
	Platforms     names  `yaml:"platforms" json:",omitzero"`
	Variables     names  `yaml:"required_environment_variables" json:",omitzero"`
	Prerequisites struct {
		Variables names `yaml:"env_vars" json:",omitzero"`
	} `yaml:"prerequisites" json:",omitzero"`
	Metadata struct {
		Hermes struct {
			RequiresTools    names `yaml:"requires_tools" json:",omitzero"`
			RequiresToolsets names `yaml:"requires_toolsets" json:",omitzero"`
			FallbackTools    names `yaml:"fallback_for_tools" json:",omitzero"`
			FallbackToolsets names `yaml:"fallback_for_toolsets" json:",omitzero"`
			Config           []struct {
				Key     string `yaml:"key" json:",omitzero"`
				Default string `yaml:"default" json:",omitzero"`
			} `yaml:"config" json:",omitzero"`
		} `yaml:"hermes" json:",omitzero"`
	} `yaml:"metadata" json:",omitzero"`
}

// names is a list, a comma-separated string, or a list of mappings that each have a name.
type names []string

func (n *names) UnmarshalYAML(node *yaml.Node) error {
	*n = strings.FieldsFunc(node.Value, func(r rune) bool { return r == ',' || r == ' ' })
	for _, item := range node.Content {
		var entry struct{ Name string }
		if item.Kind != yaml.MappingNode {
			entry.Name = item.Value
		} else if err := item.Decode(&entry); err != nil {
			return err
		}
		*n = append(*n, strings.TrimSpace(entry.Name))
	}
	return nil
}

// RequiredVariables names the environment variables that the skill's commands need.
func (f Front) RequiredVariables() []string {
	return slices.Compact(slices.Concat(f.Variables, f.Prerequisites.Variables))
}

// Parse reads a SKILL.md. One with no front matter is all body.
func Parse(text string) (front Front, body string, err error) {
	text = strings.TrimSpace(strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n"))
	first, rest, _ := strings.Cut(text, "\n")
	if strings.TrimSpace(first) != "---" {
		return front, text, nil
	}
	end := 0
	for line := range strings.Lines(rest) {
		if strings.TrimRight(line, " \t\n") != "---" {
			end += len(line)
			continue
		}
		// A member of another type is left blank, as other programs keep their own there.
		var mismatch *yaml.LoadErrors
		if err := yaml.Unmarshal([]byte("\n"+strings.ReplaceAll(rest[:end], "\u00a0", " ")), &front); err != nil && (!errors.As(err, &mismatch) || front.Description == "") {
			return Front{}, "", fmt.Errorf("the front matter of %s is not valid (a value with a colon needs quotes): %w", Main, err)
		}
		front.Name, front.Description = strings.TrimSpace(front.Name), strings.Join(strings.Fields(front.Description), " ")
		return front, strings.TrimSpace(rest[end+len(line):]), nil
	}
	return front, "", fmt.Errorf("the front matter of %s does not end with a line of ---", Main)
}

// ReadText reads one of a skill's files.
func ReadText(files fs.FS, name string) (string, error) {
	info, err := fs.Stat(files, name)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() || info.Size() > MaxFileBytes {
		return "", fmt.Errorf("%s is not a file of at most %d bytes", name, MaxFileBytes)
	}
	data, err := fs.ReadFile(files, name)
	return Decode(data), err
}

// Decode turns a file as people save it into text.
func Decode(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data) // it replaces what it cannot read
	return string(text)
}

// Scan returns an error if text, which is called name, would give the model hostile orders.
func Scan(name, text string) error {
	if hit, found := inject.Scan(text); found {
		return fmt.Errorf("[BLOCKED: line %d of %s: %s]", hit.Line, name, hit.Reason)
	}
	return nil
}

// Linked lists a skill's plain files other than SKILL.md.
func (s Skill) Linked() (files []string, err error) {
	err = fs.WalkDir(s.Files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && skipped(entry.Name()):
			return fs.SkipDir
		case len(files) == MaxFiles:
			return fmt.Errorf("the skill has over %d files", MaxFiles)
		case entry.Type().IsRegular() && !strings.EqualFold(name, Main):
			files = append(files, name)
		}
		return nil
	})
	return files, err
}

func skipped(dir string) bool {
	return strings.HasPrefix(dir, ".") || dir == "node_modules" || dir == "__pycache__" || dir == "venv"
}

// ValidName checks the name of a skill or a category.
func ValidName(name string) error {
	if name == "" || len(name) > 64 || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789._-") != "" || strings.ContainsAny(name[:1], "._-") {
		return fmt.Errorf("%q is not a name of up to 64 lower-case letters, digits, dots, dashes and underscores", name)
	}
	return nil
}
