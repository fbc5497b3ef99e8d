package tui

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// maxHighlighted bounds a line, since finding every match in one can take quadratic time.
const maxHighlighted = 1000

// language is enough of a syntax to colour it. Its parts are regular expressions with no groups.
type language struct {
	names, comment, text, name, keywords string
	long                                 [][2]string // what opens and closes a comment or a text of several lines
	anyCase, commands                    bool

	pattern *regexp.Regexp
}

func languages() []*language {
	const (
		hash, slashes = `(?:^|\s)#.*`, `//.*`
		texts         = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`
		variable      = `\$(?:\{[^}]*\}|[\w?#@!]+)`
		values        = "true false null yes no on off"
	)
	block := [2]string{"/*", "*/"}
	return []*language{
		{names: "sh bash zsh shell console fish powershell ps1 pwsh make makefile", comment: hash, text: `"(?:[^"\\]|\\.)*"|'[^']*'`, name: variable, commands: true,
			keywords: "if then else elif fi for foreach while until do done case esac in function return exit export local set sudo"},
		{names: "dockerfile containerfile", comment: hash, text: texts, name: variable,
			keywords: "FROM AS RUN CMD COPY ADD ENV ARG EXPOSE WORKDIR USER VOLUME ENTRYPOINT LABEL HEALTHCHECK"},
		{names: "yaml yml", comment: hash, text: texts, name: `^[\s-]*[\w./-]+:(?:\s|$)`, keywords: values},
		{names: "json jsonc jsonl json5", comment: slashes, text: texts, name: `"(?:[^"\\]|\\.)*"\s*:`, keywords: values},
		{names: "ini toml conf cfg env dotenv properties systemd service hcl tf terraform", comment: hash + `|^\s*;.*`, text: texts,
			name: `^\s*(?:\[.*\]|[\w.-]+\s*=)`, keywords: values + " resource variable module provider output data"},
		{names: "nginx apache apacheconf caddyfile haproxy sshd_config ssh", comment: hash, text: texts, name: `^\s*[A-Za-z_][\w-]*|` + variable, keywords: values},
		{names: "sql mysql postgresql postgres psql sqlite plsql", comment: `--.*`, text: texts, long: [][2]string{block}, anyCase: true,
			keywords: "select from where and or not in is null as on join left right inner outer group by order having limit offset insert into values update set delete " +
				"create alter drop table index view database if exists primary key unique default references union all distinct case when then else end begin commit " +
				"rollback explain analyze vacuum with grant revoke to like between asc desc show truncate add column concurrently interval"},
		{names: "python py python3 ruby rb perl pl", comment: `#.*`, text: texts, long: [][2]string{{`"""`, `"""`}, {"'''", "'''"}},
			keywords: "def class return if elif elsif else for while in not and or is import from as with try except finally raise pass break continue lambda yield " +
				"async await global assert del None True False self end do unless require nil true false my sub use"},
		{names: "go golang js javascript jsx ts typescript tsx java kotlin c h cpp c++ cs csharp rust rs php swift scala groovy", comment: slashes,
			text: `"(?:[^"\\]|\\.)*"|\B'(?:[^'\\]|\\.)*'\B`, long: [][2]string{block, {"`", "`"}},
			keywords: "func function fn return if else for while do switch case default break continue range go defer select chan map struct interface type package import " +
				"export from const var let class extends implements new this try catch finally throw async await public private protected static void enum impl trait pub " +
				"use mut match int bool string true false nil null undefined"},
		{names: "html xml svg", text: `"[^"]*"`, name: `</?[\w:-]+|/?>`, long: [][2]string{{"<!--", "-->"}}},
		{names: "css scss", text: texts, name: `[\w-]+:\s`, long: [][2]string{block}},
	}
}

// lexicon compiles a language when it is first met.
type lexicon struct{ languages []*language }

// highlighter colours the lines of one block of code, in order.
type highlighter struct {
	*language // nil for plain text
	diff      bool
	closer    string // of the long comment or text that is open
	within    style
}

func (x *lexicon) highlighter(name string) *highlighter {
	if x.languages == nil {
		x.languages = languages()
	}
	name = strings.ToLower(name)
	i := slices.IndexFunc(x.languages, func(l *language) bool { return slices.Contains(strings.Fields(l.names), name) })
	if i < 0 {
		return &highlighter{diff: name == "diff" || name == "patch"}
	}
	l := x.languages[i]
	if l.pattern == nil {
		const never = `\b\B`
		openers, word := never, `[A-Za-z_]\w*`
		for _, pair := range l.long {
			openers += "|" + regexp.QuoteMeta(pair[0])
		}
		if l.commands || l.name != "" {
			word = `[\w./-]+`
		}
		groups := []string{openers, cmp.Or(l.comment, never), cmp.Or(l.name, never), l.text, word + `|\d[\w.]*`}
		l.pattern = regexp.MustCompile("(" + strings.Join(groups, ")|(") + ")")
		l.keywords = " " + l.keywords + " "
	}
	return &highlighter{language: l}
}

func (h *highlighter) line(line string) (r row) {
	if line = clean(line); h.diff {
		return row{{diffStyle(line), line}}
	} else if h.language == nil || len(line) > maxHighlighted {
		return row{{normal, line}}
	}
	for line != "" {
		if h.closer != "" {
			inside, rest, closed := strings.Cut(line, h.closer)
			if closed {
				inside, h.closer = inside+h.closer, ""
			}
			r, line = append(r, span{h.within, inside}), rest
			continue
		}
		at := 0
		for _, match := range h.pattern.FindAllStringSubmatchIndex(line, -1) {
			s := h.token(line, match)
			r, at = append(r, span{normal, line[at:match[0]]}, span{s, line[match[0]:match[1]]}), match[1]
			if h.closer != "" {
				break
			}
		}
		if line = line[at:]; h.closer == "" {
			return append(r, span{normal, line})
		}
	}
	return r
}

func (h *highlighter) token(line string, match []int) style {
	before, token, after := strings.TrimRight(line[:match[0]], " "), line[match[0]:match[1]], line[match[1]:]
	if h.anyCase {
		token = strings.ToLower(token)
	}
	switch {
	case match[2] >= 0:
		pair := h.long[slices.IndexFunc(h.long, func(pair [2]string) bool { return pair[0] == token })]
		if h.closer, h.within = pair[1], muted; pair[0] == pair[1] {
			h.within = quoted
		}
		return h.within
	case match[4] >= 0:
		return muted
	case match[6] >= 0:
		return literal
	case match[8] >= 0:
		return quoted
	case strings.Contains(h.keywords, " "+token+" "):
		return keyword
	case token[0] >= '0' && token[0] <= '9':
		return number
	case strings.HasPrefix(after, "("),
		h.commands && token[0] != '-' && (before == "" || strings.HasSuffix(before, "sudo") || strings.ContainsAny(before[len(before)-1:], "|;&($")):
		return callable
	}
	return normal
}

func diffStyle(line string) style {
	switch {
	case strings.HasPrefix(line, "+++"), strings.HasPrefix(line, "---"), strings.HasPrefix(line, "diff "):
		return bold
	case strings.HasPrefix(line, "+"):
		return good
	case strings.HasPrefix(line, "-"):
		return bad
	case strings.HasPrefix(line, "@@"):
		return literal
	}
	return normal
}
