package ssh

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	systemConfig    = "/etc/ssh/ssh_config"
	maxIncludeDepth = 16 // as in OpenSSH

	// The keywords that say where we connect, as whom, and whom we believe.
	decisiveKeywords = `hostname port user proxyjump proxycommand canonicalizehostname hostkeyalias stricthostkeychecking
		userknownhostsfile globalknownhostsfile identitiesonly`
)

// verdict is whether a block of ssh_config applies.
type verdict int

const (
	skipped verdict = iota
	undecided
	applies
)

// options is what ssh_config says about one alias, by lower-case keyword. We read the files
// ourselves: the libraries find Include by the process's HOME, and misread Match.
type options struct {
	alias, home, localUser string
	values                 map[string][]string
}

func (o *options) get(keyword string) string {
	if values := o.values[keyword]; len(values) > 0 {
		return values[0]
	}
	return ""
}

func (o *options) isYes(keyword string) bool {
	return slices.Contains([]string{"yes", "true"}, strings.ToLower(o.get(keyword)))
}

func (o *options) hostname() string {
	if name := o.get("hostname"); name != "" {
		return strings.ToLower(strings.ReplaceAll(name, "%h", o.alias))
	}
	return strings.ToLower(o.alias)
}

func (o *options) user() string {
	if name := o.get("user"); name != "" {
		return name
	}
	return o.localUser
}

func (o *options) tilde(name string) string {
	if rest, found := strings.CutPrefix(name, "~/"); found {
		return filepath.Join(o.home, rest)
	}
	return name
}

// read takes in one file. Relative includes start at base.
func (o *options) read(file, base string, outer verdict, depth int) error {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	// A line that went unread could send commands to another server.
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data) // it replaces what it cannot read
	block := outer
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ").Replace(string(data)), "\n") {
		line = strings.TrimSpace(line)
		end := strings.IndexAny(line, " \t=")
		if end <= 0 || line[0] == '#' {
			continue
		}
		keyword, rest := strings.ToLower(line[:end]), strings.TrimLeft(line[end:], " \t=")
		switch args := splitArguments(rest); {
		case keyword == "host":
			block = min(outer, verdictOf(matches(args, o.alias)))
		case keyword == "match":
			block = min(outer, o.match(args))
		case block == skipped:
		case keyword == "include":
			err = o.include(args, base, block, depth+1)
		case o.isSettled(keyword):
		case block == undecided:
			if slices.Contains(strings.Fields(decisiveKeywords), keyword) {
				err = fmt.Errorf("%s depends on a Match that Hermes cannot evaluate; set it in a `Host %s` block above that", line[:end], o.alias)
			}
		case keyword == "proxycommand":
			o.values[keyword] = []string{rest}
		default:
			o.values[keyword] = append(o.values[keyword], args...)
		}
		if err != nil {
			return fmt.Errorf("%s, line %d: %w", file, i+1, err)
		}
	}
	return nil
}

// isSettled tells whether an earlier line has won.
func (o *options) isSettled(keyword string) bool {
	switch keyword {
	case "identityfile", "certificatefile":
		return false
	case "proxyjump", "proxycommand":
		return o.get("proxyjump")+o.get("proxycommand") != ""
	}
	return o.get(keyword) != ""
}

func (o *options) include(patterns []string, base string, block verdict, depth int) error {
	if depth > maxIncludeDepth {
		return errors.New("the Include lines go round in a circle")
	}
	for _, pattern := range patterns {
		if pattern = o.tilde(pattern); strings.ContainsAny(pattern, "%$") {
			return fmt.Errorf("cannot expand Include %s; write the path out", pattern)
		} else if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(base, pattern)
		}
		files, err := filepath.Glob(pattern)
		if err != nil {
			return err
		}
		for _, file := range files {
			if err := o.read(file, base, block, depth); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *options) match(args []string) verdict {
	result := applies
	for len(args) > 0 {
		criterion, negated := strings.CutPrefix(strings.ToLower(args[0]), "!")
		criterion, patterns, joined := strings.Cut(criterion, "=")
		if args = args[1:]; !joined && len(args) > 0 && !slices.Contains([]string{"all", "canonical", "final"}, criterion) {
			patterns, args = args[0], args[1:]
		}
		subjects := map[string]string{"host": o.hostname(), "originalhost": o.alias, "user": o.user(), "localuser": o.localUser}
		if subject, known := subjects[criterion]; known {
			result = min(result, verdictOf(matches(strings.Split(patterns, ","), subject) != negated))
		} else if criterion == "all" {
			result = min(result, verdictOf(!negated))
		} else {
			result = min(result, undecided)
		}
	}
	return result
}

func verdictOf(matched bool) verdict {
	if matched {
		return applies
	}
	return skipped
}

func matches(patterns []string, name string) (found bool) {
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if matched, _ := path.Match(strings.ReplaceAll(pattern, "[", `\[`), name); matched && negated {
			return false
		} else if matched {
			found = true
		}
	}
	return found
}

// splitArguments cuts at spaces outside quotes, and stops at a comment.
func splitArguments(text string) (args []string) {
	var word strings.Builder
	var quote rune
	for _, c := range text + " " {
		switch {
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
			word.WriteRune(c)
		case c == '"' || c == '\'':
			quote = c
		case c == '#' && word.Len() == 0:
			return args
		case c != ' ' && c != '\t':
			word.WriteRune(c)
		case word.Len() > 0:
			args = append(args, word.String())
			word.Reset()
		}
	}
	return args
}
