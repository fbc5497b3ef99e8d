package skills

import (
	"slices"
	"strings"
	"unicode"
)

// gist is the set of words that tells what a skill is for.
type gist map[string]bool

func gistOf(text string) gist {
	words := gist{}
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		runes := []rune(word)
		if slices.ContainsFunc(runes, func(r rune) bool { return unicode.Is(unicode.Han, r) }) {
			for i := range max(1, len(runes)-1) {
				words[string(runes[i:min(i+2, len(runes))])] = true
			}
		} else if !strings.Contains(" a an and for from how in of on or the this to use when with ", " "+word+" ") {
			words[strings.TrimSuffix(strings.TrimSuffix(word, "ing"), "s")] = true
		}
	}
	return words
}

// overlap is the share of two gists' words that both have.
func (g gist) overlap(other gist) float64 {
	shared := 0
	for word := range g {
		if other[word] {
			shared++
		}
	}
	return float64(shared) / float64(max(1, len(g)+len(other)-shared))
}

// Likeness finds the skills that are near-duplicates of another.
type Likeness struct {
	skills        []Skill
	names, wholes []gist
}

// NewLikeness prepares to compare with skills.
func NewLikeness(skills []Skill) Likeness {
	l := Likeness{skills: skills}
	for _, skill := range skills {
		l.names, l.wholes = append(l.names, gistOf(skill.Name)), append(l.wholes, gistOf(skill.Name+" "+skill.Description))
	}
	return l
}

// First returns the first skill that has the same words in its name, or mostly the same words in all.
func (l Likeness) First(front Front) (Skill, bool) {
	name, whole := gistOf(front.Name), gistOf(front.Name+" "+front.Description)
	for i, skill := range l.skills {
		if Key(skill.Name) == Key(front.Name) || name.overlap(l.names[i]) == 1 || whole.overlap(l.wholes[i]) >= 0.6 {
			return skill, true
		}
	}
	return Skill{}, false
}
