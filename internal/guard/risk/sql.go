package risk

import (
	"slices"
	"strings"
	"unicode"
)

// dialect is how a database and its client tell code from data.
type dialect int

const (
	postgres dialect = iota // nested comments, $$ strings, E'' strings, \ commands
	mysql                   // \ escapes in strings, # comments, /*! code */
	sqlite                  // [names], . commands
)

const (
	readingStatements = "select with values table from show describe desc explain exists use help status check checksum analyze vacuum checkpoint" +
		" begin start commit rollback end set pragma copy quit exit go"
	changingWords = "insert update delete merge drop truncate alter grant revoke create exec execute into program"
	// Functions that change something or reach outside the database, although SELECT calls them.
	changingFunctions = "pg_read_file pg_read_binary_file pg_file_write" +
		" lo_export lo_import dblink setval query_to_xml load_file load_extension writefile readfile edit"
	changingNameParts = "drop delete purge terminate cancel kill reset promote pause unlink unschedule exec eval wipe"
	lookingCommands   = `\l \l+ \list \x \a \t \z \c \connect \conninfo \timing \pset \echo \q \sf \sv \encoding \h \? \watch` +
		" .tables .schema .fullschema .indexes .indices .databases .dbinfo .dump .headers .header .mode .width .timer .timeout .separator .nullvalue" +
		" .stats .show .print .help .quit .exit"
)

// sql judges SQL text. Only statements known to change nothing run unasked.
func (a *analysis) sql(client string, d dialect, text string) {
	var words []string
	end := func() {
		a.statement(client, words)
		words = words[:0]
	}
	for text != "" {
		a.spend(1)
		if text = strings.TrimLeftFunc(text, unicode.IsSpace); text == "" {
			break
		}
		char, rest := text[0], text[1:]
		switch word := leadingWord(text); {
		case char == ';':
			end()
		case d == mysql && (strings.HasPrefix(text, "/*!") || strings.HasPrefix(text, "/*M!")):
			rest = strings.TrimLeft(text[2:], "M!0123456789")
		case strings.HasPrefix(text, "/*"):
			rest = afterComment(text, d == postgres)
		case strings.HasPrefix(text, "--") && (d != mysql || len(text) == 2 || text[2] <= ' '), char == '#' && d == mysql:
			rest = afterLine(text)
		case char == '\'' || char == '"' || char == '`' && d != postgres:
			if d == mysql && char != '`' {
				_, rest = until(rest, char)
			} else {
				_, rest, _ = strings.Cut(rest, text[:1])
			}
			words = append(words, "'")
		case d == postgres && strings.EqualFold(word, "e") && strings.HasPrefix(rest, "'"):
			for strings.HasPrefix(rest, "'") {
				_, rest = until(rest[1:], '\'')
			}
		case d == postgres && char == '$' && dollarTag(text) != "":
			tag := dollarTag(text)
			_, rest, _ = strings.Cut(text[len(tag):], tag)
		case d == sqlite && char == '[':
			_, rest, _ = strings.Cut(rest, "]")
		case strings.HasPrefix(text, `\copy`):
			end()
		case char == '\\' && (leadingWord(rest) == "G" || in("g gx s", leadingWord(rest)) && strings.TrimSpace(strings.TrimSuffix(rest[len(leadingWord(rest)):], afterLine(rest))) == ""):
			end()
			rest = rest[len(leadingWord(rest)):]
		case char == '\\', char == '.' && d == sqlite && len(words) == 0:
			n := strings.IndexAny(rest, "\\\n") + 1
			if n == 0 {
				n = len(text)
			}
			a.clientCommand(client, text[:n])
			rest = text[n:]
		case word != "":
			words, rest = append(words, strings.ToLower(word)), text[len(word):]
		default:
			words = append(words, text[:1])
		}
		text = rest
	}
	end()
}

func leadingWord(text string) string {
	for i, r := range text {
		if r != '_' && r < 0x80 && !unicode.IsLetter(r) && !unicode.IsDigit(r) && (r != '$' || i == 0) {
			return text[:i]
		}
	}
	return text
}

// dollarTag returns the $tag$ that opens a string, if the text starts with one.
func dollarTag(text string) string {
	if strings.HasPrefix(text, "$$") {
		return "$$"
	}
	if tag, _, ok := strings.Cut(leadingWord(text[1:]), "$"); ok && !unicode.IsDigit(rune(tag[0])) {
		return "$" + tag + "$"
	}
	return ""
}

func afterLine(text string) string {
	if i := strings.IndexAny(text, "\r\n"); i >= 0 {
		return text[i:]
	}
	return ""
}

func afterComment(text string, nests bool) string {
	depth := 1
	for text = text[2:]; text != "" && depth > 0; text = text[1:] {
		if strings.HasPrefix(text, "*/") {
			depth, text = depth-1, text[1:]
		} else if nests && strings.HasPrefix(text, "/*") {
			depth, text = depth+1, text[1:]
		}
	}
	return text
}

// clientCommand judges a line that the client itself obeys.
func (a *analysis) clientCommand(client, line string) {
	name, argument, _ := strings.Cut(strings.TrimSpace(line), " ")
	name = strings.TrimSuffix(name, ";")
	switch {
	case strings.ContainsAny(line, "`|"):
	case in(`.backup .output .once \o`, name):
		a.touch(write, strings.Trim(argument, `'" `))
		return
	case in(lookingCommands, name), strings.HasPrefix(name, `\d`), name == `\set` && strings.HasPrefix(argument, "ON_ERROR_STOP"):
		return
	}
	a.report(Ask, "sql", client+" runs "+shown(name)+", which can run commands or SQL that cannot be seen")
}

func (a *analysis) statement(client string, words []string) {
	for len(words) > 0 && words[0] == "(" {
		words = words[1:]
	}
	if len(words) == 0 {
		return
	}
	c := command{name: words[0], args: words[1:], operands: words[1:]}
	a.listed(c)
	if !known(c.name) {
		a.unseen("the SQL that " + client + " runs cannot be seen")
		return
	}
	change, key := changeIn(c), ""
	switch {
	case change == "":
		return
	case c.name == "drop" && in("table database", c.operand(0)):
		key = "SQL DROP"
	case c.name == "truncate":
		key = "SQL TRUNCATE"
	case c.name == "delete" && !slices.Contains(words, "where"):
		key = "SQL DELETE without WHERE"
	}
	rule := "sql"
	if in(changingWords, change) {
		rule += "/" + change
	}
	a.report(Ask, rule, client+" runs "+shown(strings.ToUpper(change))+", which is not read-only", key)
}

// changeIn returns the word that makes a statement change something, if there is one.
func changeIn(c command) string {
	has := func(list string) bool {
		return slices.ContainsFunc(c.args, func(word string) bool { return in(list, word) })
	}
	switch {
	case !in(readingStatements, c.name),
		c.name == "set" && has("global persist persist_only password default"),
		c.name == "start" && c.operand(0) != "transaction",
		c.name == "vacuum" && has("full"),
		c.name == "pragma" && has("=") && !in("foreign_keys busy_timeout query_only", c.operand(0)),
		c.name == "copy" && !has("to"):
		return c.name
	case c.name == "show" && in("create grants", c.operand(0)), c.name == "explain" && !has("analyze analyse"):
		return ""
	}
	for i, word := range c.args {
		called := c.operand(i+1) == "("
		if called && changingFunction(word) || !called && in(changingWords, word) && (i == 0 || !in("for key . as", c.args[i-1])) {
			return word
		}
	}
	return ""
}

func changingFunction(name string) bool {
	return in(changingFunctions, name) || slices.ContainsFunc(strings.Split(name, "_"), func(part string) bool { return in(changingNameParts, part) })
}
