package skillhub

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"hermes/internal/store/skills"
)

const unusedAfter = 30 * 24 * time.Hour

// The kinds of finding.
const (
	Broken    = "broken"
	Duplicate = "duplicate"
	Unused    = "unused"
)

// Finding is one thing to know about a skill.
type Finding struct {
	Skill string `json:"skill"`
	Dir   string `json:"dir"`
	Kind  string `json:"kind"`
	Text  string `json:"text"`
}

// Audit examines every skill that the user can change.
func Audit(library skills.Library, now time.Time) (findings []Finding, err error) {
	records, err := library.Records()
	if err != nil {
		return nil, err
	}
	all := slices.DeleteFunc(library.All(), func(s skills.Skill) bool { return s.Origin == skills.Bundled })
	likeness := skills.NewLikeness(all)
	for _, skill := range all {
		add := func(kind, text string) { findings = append(findings, Finding{skill.Name, skill.Dir, kind, text}) }
		if err := examine(skill); err != nil {
			add(Broken, err.Error())
		}
		if like, found := likeness.First(skill.Front); found && like.Dir != skill.Dir {
			add(Duplicate, "it is much like "+like.Name+" in "+like.Dir)
		}
		record := records[skill.Name]
		last, _ := time.Parse(time.RFC3339, cmp.Or(record.LastUsed, record.LastViewed))
		if last.IsZero() {
			add(Unused, "it has never been used")
		} else if now.Sub(last) > unusedAfter {
			add(Unused, "it was last used on "+last.Format(time.DateOnly))
		}
	}
	return findings, nil
}

func examine(skill skills.Skill) error {
	contents, err := skill.Read()
	if err := cmp.Or(skill.Broken, err, scanScripts(contents)); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		if text := skills.Decode(contents[name]); !strings.ContainsRune(text, 0) {
			err = cmp.Or(err, skills.Scan(name, text))
		}
	}
	body, unreadable := skill.Instructions()
	if unreadable != nil {
		return unreadable
	} else if body == "" {
		return fmt.Errorf("%s has no instructions", skills.Main)
	}
	for _, rest := range strings.Split(body, "${HERMES_SKILL_DIR}/")[1:] {
		name := strings.TrimRight(rest[:strings.IndexAny(rest+" ", " \n\t`\"')")], ".,;:")
		if _, missing := fs.Stat(skill.Files, name); missing != nil && !strings.ContainsAny(name, "*<$") {
			err = cmp.Or(err, fmt.Errorf("it refers to %s, which it does not have", name))
		}
	}
	return err
}
