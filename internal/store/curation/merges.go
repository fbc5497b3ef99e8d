package curation

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"hermes/internal/guard/quote"
	"hermes/internal/store/skills"
)

//go:embed merges.md
var mergesPrompt string

// A question holds so many skills, and so much of each.
const (
	skillsAtOnce = 150
	openingChars = 400
)

// Merge is a proposal that the first of some skills take in the others.
type Merge struct {
	Skills []string `json:"skills"`
	Reason string   `json:"reason"`
}

// merges compares words, which costs nothing, and with byModel asks the model too.
func (c Curator) merges(ctx context.Context, byModel bool) (merges []Merge, _ error) {
	own := slices.DeleteFunc(c.Library().All(), func(s skills.Skill) bool { return s.Origin != skills.Own || s.Broken != nil })
	likeness := skills.NewLikeness(own)
	for _, skill := range own {
		if like, found := likeness.First(skill.Front); found && like.Dir != skill.Dir {
			merges = append(merges, Merge{[]string{like.Name, skill.Name}, "their names and descriptions have mostly the same words"})
		}
	}
	if !byModel || len(own) < 2 {
		return merges, nil
	}
	for batch := range slices.Chunk(own, skillsAtOnce) {
		proposed, err := c.propose(ctx, batch)
		if merges = append(merges, proposed...); err != nil {
			return merges, fmt.Errorf("the model (auxiliary.curator) proposed no merges: %w", err)
		}
	}
	return merges, nil
}

func (c Curator) propose(ctx context.Context, batch []skills.Skill) (merges []Merge, _ error) {
	var question strings.Builder
	known := map[string]bool{}
	for _, skill := range batch {
		body, _ := skill.Instructions() // its description will do
		fmt.Fprintf(&question, "%s: %s\n  %s\n", skill.Name, quote.OneLine(skill.Description, openingChars), quote.OneLine(body, openingChars))
		known[skill.Name] = true
	}
	reply, err := c.Ask(ctx, strings.TrimSpace(mergesPrompt), question.String())
	if err != nil {
		return nil, err
	}
	var answer struct {
		Merges []Merge `json:"merges"`
	}
	if err := json.NewDecoder(strings.NewReader(reply[max(0, strings.IndexByte(reply, '{')):])).Decode(&answer); err != nil {
		return nil, fmt.Errorf("its answer is not JSON: %q", quote.OneLine(reply, 100))
	}
	for _, merge := range answer.Merges {
		if merge.Skills = slices.DeleteFunc(merge.Skills, func(name string) bool { return !known[name] }); len(merge.Skills) > 1 {
			merges = append(merges, Merge{merge.Skills, quote.OneLine(merge.Reason, 300)})
		}
	}
	return merges, nil
}
