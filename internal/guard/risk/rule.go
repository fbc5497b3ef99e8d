package risk

import (
	"slices"
	"strings"
)

// rule asks about the programs that it names when their arguments fit its pattern.
//
// A pattern is terms separated by spaces, all of which must hold; an empty one always holds.
// A term is alternatives separated by |, in which * stands for any text:
//
//	stop|restart   the next operand is one of these, or is unknown
//	~delete-*      any operand is
//	-f|--force     one of these options is given, alone or in a cluster
//	-X=delete      the option has this value, or an unknown one
//	?              the next operand is unknown
//	!term          the term does not hold; an unknown word is no excuse
type rule struct {
	programs, pattern string
	reason            string // follows the program's name
	categories        string // command_allowlist keys, separated by |
}

// name is such as containers/docker-volume-rm. It is narrow because a grant for a session covers it.
func (r *rule) name(s *subject, c command) string {
	name := s.name + "/" + c.name
	verbs := strings.NewReplacer("|", " ", "~", "").Replace(r.pattern)
	for _, operand := range c.operands[:min(2, len(c.operands))] {
		if in(verbs, operand) {
			name += "-" + operand
		}
	}
	return name
}

// subject is a table of rules.
type subject struct {
	name  string
	level Level
	rules []rule
}

var subjects = [...]*subject{
	&formatRules, &fileRules, &diskRules, &backupRules, &gitRules, &containerRules, &clusterRules, &machineRules, &cloudRules,
	&serviceRules, &systemRules, &networkRules, &userRules, &packageRules, &databaseRules, &credentialRules, &remoteShellRules,
}

// applyRules reports the rules that a command meets, and says whether any rule names its program.
func (a *analysis) applyRules(c command) (named bool) {
	for _, subject := range subjects {
		for i := range subject.rules {
			r := &subject.rules[i]
			if !in(r.programs, c.name) {
				continue
			}
			named = true
			a.spend(1 + len(c.args)/4)
			switch c.fits(r.pattern) {
			case surely:
				a.report(subject.level, r.name(subject, c), c.name+" "+r.reason, strings.Split(r.categories, "|")...)
			case perhaps:
				a.unseen("what " + c.name + " does depends on a word that is only known when it runs")
			}
		}
	}
	return named
}

type fit int

const (
	no fit = iota
	perhaps
	surely
)

// fits tries a pattern on the whole command.
func (c command) fits(pattern string) fit { return c.fitsFrom(pattern, 0) }

// fitsFrom tries a pattern with the operands from next on.
func (c command) fitsFrom(pattern string, next int) fit {
	if pattern == "" {
		return surely
	}
	term, rest, _ := strings.Cut(pattern, " ")
	found := no
	switch term[0] {
	case '!':
		if c.fitsFrom(term[1:], next) != surely {
			found = surely
		}
	case '-':
		for choice := range strings.SplitSeq(term, "|") {
			found = max(found, c.optionFits(choice))
		}
	case '~':
		for _, operand := range from(c.operands, next) {
			if wordFits(term[1:], operand) == surely {
				found = surely
			}
		}
	default:
		return c.operandFits(term, rest, next)
	}
	if found == no {
		return no
	}
	return min(found, c.fitsFrom(rest, next))
}

// operandFits tries a term on the next operand. One that may be an option's value is tried both ways.
func (c command) operandFits(term, rest string, next int) fit {
	const maxSkipped = 8
	for i := next; i < len(c.operands); i++ {
		if found := wordFits(term, c.operands[i]); found == surely || found == perhaps && !c.loose[i] {
			if found = min(found, c.fitsFrom(rest, i+1)); found != no {
				return found
			}
		}
		if !c.loose[i] {
			break
		}
		if i-next == maxSkipped {
			return perhaps
		}
	}
	return no
}

func (c command) optionFits(choice string) fit {
	name, value, valued := strings.Cut(choice, "=")
	if name == "--" || len(name) > 2 && name[1] != '-' { // not options as getopt reads them
		if slices.ContainsFunc(c.args, func(arg string) bool { return wordFits(choice, arg) == surely }) {
			return surely
		}
		return no
	}
	best := no
	for _, o := range c.options {
		switch {
		case !known(o.name) || o.name == "-"+unknown[:1]:
			best = max(best, perhaps)
		case !o.is(name) && (!strings.HasSuffix(name, "*") || !matches(name, o.name)):
		case !valued:
			return surely
		default:
			best = max(best, wordFits(value, o.value))
		}
	}
	return best
}

func wordFits(term, word string) fit {
	if term != "?" {
		word := strings.ReplaceAll(strings.ToLower(word), "/", "\x00")
		for choice := range strings.SplitSeq(strings.ReplaceAll(term, "/", "\x00"), "|") {
			if choice == word || strings.Contains(choice, "*") && matches(choice, word) {
				return surely
			}
		}
	}
	if !known(word) && !strings.ContainsAny(word, "/:.") {
		return perhaps
	}
	return no
}
