package skills

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// MaxIndexBytes bounds what the list of skills adds to every request.
const MaxIndexBytes = 4000

const indexHeading = "# Skills\nWhen one fits the task, read it with skill_view first.\n"

// Index lists skills for a system prompt. Where they do not all fit, the most used keep their
// descriptions, the next only their names, and the rest are counted.
func (l Library) Index(skills []Skill) string {
	if len(skills) == 0 {
		return ""
	}
	lines, size := make([]string, len(skills)), len(indexHeading)
	line := func(s Skill) string { return fmt.Sprintf("- %.64s: %.120s\n", s.Name, s.Description) }
	for i, skill := range skills {
		lines[i] = line(skill)
		size += len(lines[i])
	}
	if size <= MaxIndexBytes {
		return strings.TrimSpace(indexHeading + strings.Join(lines, ""))
	}
	records, _ := l.Records() // without them the order is by name
	skills = slices.Clone(skills)
	slices.SortStableFunc(skills, func(a, b Skill) int { return cmp.Compare(records[b.Name].Uses, records[a.Name].Uses) })
	index := indexHeading
	for ; len(skills) > 0 && len(index)+len(line(skills[0])) <= MaxIndexBytes/2; skills = skills[1:] {
		index += line(skills[0])
	}
	const closing = 100
	for index += "Also:"; len(skills) > 0 && len(index)+len(skills[0].Name) < MaxIndexBytes-closing; skills = skills[1:] {
		index += " " + skills[0].Name
	}
	if len(skills) > 0 {
		index += fmt.Sprintf("\n%d more are not shown; skills_list finds them by a word.", len(skills))
	}
	return index
}
