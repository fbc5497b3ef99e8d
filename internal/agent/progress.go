package agent

import (
	"fmt"
	"slices"
	"strings"

	"hermes/internal/tool"
)

// maxSameFailure is how often a call may fail the same way with nothing new working in between.
const maxSameFailure = 4

type attempt struct{ name, arguments, failure string }

// progress watches a turn's calls for going in circles, and for failures left standing.
type progress struct {
	succeeded map[attempt]bool
	failures  map[attempt]int
	stuck     string         // why the turn must end, once it must
	standing  []tool.Outcome // each tool's latest call, where it failed
}

func (p *progress) observe(outcome tool.Outcome) {
	if p.failures == nil {
		p.succeeded, p.failures = map[attempt]bool{}, map[attempt]int{}
	}
	p.standing = slices.DeleteFunc(p.standing, func(o tool.Outcome) bool { return o.Call.Name == outcome.Call.Name })
	this := attempt{outcome.Call.Name, outcome.Call.Arguments, outcome.Failure}
	if outcome.Failure == "" {
		// A failing test run again after each new edit is work, not a circle.
		if !p.succeeded[this] {
			clear(p.failures)
		}
		p.succeeded[this] = true
		return
	}
	p.standing = append(p.standing, outcome)
	if outcome.Summary == "" && outcome.Effects == nil {
		this.arguments = "" // broken arguments differ each time, and fail alike
	}
	if p.failures[this]++; p.failures[this] == maxSameFailure {
		p.stuck = fmt.Sprintf("I stopped, because the same call failed %d times in the same way: %s", maxSameFailure, describe(outcome))
	}
	if outcome.Halt {
		p.stuck = "I stopped, because nobody answered: " + describe(outcome)
	}
}

func describe(outcome tool.Outcome) string {
	return fmt.Sprintf("%s: %.400s", strings.TrimSpace(fmt.Sprintf("%s %.200s", outcome.Call.Name, outcome.Summary)), outcome.Failure)
}
