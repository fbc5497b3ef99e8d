package risk

import (
	"strings"
	"unicode"
)

// psReader reads PowerShell far enough to find each command and method call, and judges them as it goes.
type psReader struct {
	*analysis
	rest   string
	broken bool
}

// argument is one word of a Windows command, with unknown for what is computed.
type argument struct {
	text   string
	quoted bool // so it is not a parameter's name
	listed bool // it follows a comma
	block  bool // it is a script block, which has been judged
}

// powerShell judges a script.
func (a *analysis) powerShell(text string) {
	a.spend(5 + len(text)/16)
	r := &psReader{analysis: a, rest: strings.Map(plainPunctuation, strings.ReplaceAll(text, "\r\n", "\n"))}
	if r.statements(0, false); r.broken {
		a.unseen("it does not parse as PowerShell")
	}
}

// plainPunctuation maps the characters that PowerShell takes for quotes, dashes and blanks.
func plainPunctuation(c rune) rune {
	switch {
	case '\u2018' <= c && c <= '\u201b':
		return '\''
	case '\u201c' <= c && c <= '\u201e':
		return '"'
	case '\u2013' <= c && c <= '\u2015':
		return '-'
	case c == '\r', c == '\n':
		return '\n'
	case unicode.IsSpace(c):
		return ' '
	}
	return c
}

func (r *psReader) take(prefix string) (found bool) {
	r.rest, found = strings.CutPrefix(r.rest, prefix)
	return found
}

func (r *psReader) next() string {
	first := r.rest[:min(1, len(r.rest))]
	r.rest = r.rest[len(first):]
	return first
}

func (r *psReader) at(chars string) bool {
	return r.rest != "" && strings.IndexByte(chars, r.rest[0]) >= 0
}

func (r *psReader) until(end string) string {
	text, rest, found := strings.Cut(r.rest, end)
	r.rest, r.broken = rest, r.broken || !found
	return text
}

// name takes letters, digits and the characters of also.
func (r *psReader) name(also string) string {
	rest := strings.TrimLeftFunc(r.rest, func(c rune) bool {
		return unicode.IsLetter(c) || unicode.IsDigit(c) || c == '_' || strings.ContainsRune(also, c)
	})
	name := r.rest[:len(r.rest)-len(rest)]
	r.rest = rest
	return name
}

func (r *psReader) line() string {
	end := strings.IndexByte(r.rest, '\n')
	if end < 0 {
		end = len(r.rest)
	}
	line := r.rest[:end]
	r.rest = r.rest[end:]
	return line
}

func (r *psReader) skipBlanks() {
	for {
		switch {
		case r.take(" "), r.take("`\n"), r.take("` "):
		case r.take("<#"):
			r.until("#>")
		case r.take("#"):
			r.line()
		default:
			return
		}
	}
}

const psEnds = ";\n|&)}"

// statements reads up to closer, or with none to the end. In a hash table, they start with keys.
func (r *psReader) statements(closer byte, table bool) {
	outer := r.stdin
	defer func() { r.stdin = outer }()
	r.stdin = stream{}
	r.nested(func() {
		for out, atKey := (stream{}), table; ; {
			r.spend(1)
			switch r.skipBlanks(); {
			case r.rest == "":
				r.broken = r.broken || closer != 0
				return
			case r.at(")}"):
				if r.next()[0] == closer {
					return
				}
				r.broken = true
			case r.take("\n"):
				atKey = table && !r.stdin.open
			case r.take(";"), r.take("&&"), r.take("||"):
				atKey = table
			case r.take("|"):
				r.stdin, atKey = out, false
				r.stdin.open = true
			case atKey:
				r.name("-.")
				if atKey = false; r.at(`'"$(`) {
					r.expression()
				}
			default:
				out, r.stdin = r.element(), stream{}
			}
		}
	})
}

const psKeywords = "if elseif else foreach for while do until switch try catch finally trap param begin process end return throw exit break continue in"

// element reads one part of a pipeline, or as far as the next thing that may start a command.
func (r *psReader) element() stream {
	if r.take("&") || r.take(". ") {
		return r.call()
	}
	before := r.rest
	word := strings.ToLower(r.name("-"))
	switch ends := r.rest == "" || r.at(" ({"+psEnds); {
	case ends && in("function filter", word):
		r.skipBlanks()
		r.name("-:")
		return opaque()
	case ends && in("class enum data workflow configuration dynamicparam clean using", word), word == "" && r.take(":"):
		r.unseen("it declares a class, a label or the like")
		return r.expression()
	case ends && in(psKeywords, word) && !r.stdin.open:
		return opaque()
	case word != "" && strings.Trim(word, "0123456789-") == "" && !r.at(`.\`), word != "" && word[0] == '-':
		r.rest = before
		return r.expression()
	}
	if r.rest = before; r.take(".") && r.at(`($'"{`) {
		return r.call()
	}
	if r.rest = before; r.at(`$(['"@{!+,=`) {
		return r.expression()
	}
	return r.windowsCommand(r.arguments())
}

// call reads what follows the operator & or a dot.
func (r *psReader) call() stream {
	if args := r.arguments(); len(args) > 0 && !args[0].block {
		return r.windowsCommand(args)
	}
	return opaque()
}

// expression stops after an assignment's sign, a block or "in", since a command may follow.
// Its value is known if it is one string.
func (r *psReader) expression() stream {
	out := opaque()
	for count := 0; ; count++ {
		r.spend(1)
		switch r.skipBlanks(); {
		case r.rest == "" || r.at(psEnds), r.take("="):
			return out
		case r.take("{"):
			r.statements('}', false)
			return opaque()
		case r.redirection():
		case r.take("["):
			before := r.rest
			kind := strings.ToLower(r.name("."))
			if !r.at("]") { // an attribute, or an index
				r.rest, kind = before, ""
			}
			r.take("]")
			r.members(strings.TrimPrefix(kind, "system."))
		case r.at(`$('"@`):
			text := r.value()
			if r.members("") || count > 0 {
				text = unknown
			}
			out.text = text
			continue
		case r.members(""):
		default:
			if word := r.name(""); strings.EqualFold(word, "in") {
				return out
			} else if word == "" && r.next() == "-" {
				r.name("")
			}
		}
		out.text = unknown
	}
}

// members reads .Name and ::Name(...), and asks about methods that are not known only to look.
func (r *psReader) members(kind string) (found bool) {
	for ; r.take("::") || r.take("."); kind = "" {
		found = true
		r.rest = strings.TrimLeft(r.rest, " \n")
		name := r.name("")
		if name == "" && r.at(`$'"(`) {
			name = r.value()
		}
		if r.at("({") {
			r.method(kind, name)
			r.value()
		}
	}
	return found
}

// value reads a string, a variable or something in brackets.
func (r *psReader) value() string {
	switch {
	case r.take("$("), r.take("@("), r.take("("):
		r.statements(')', false)
	case r.take("@{"):
		r.statements('}', true)
	case r.take("{"):
		r.statements('}', false)
	case r.take("@'"):
		return strings.TrimPrefix(r.until("\n'@"), "\n")
	case r.take(`@"`):
		return strings.TrimPrefix(r.expanding("\n\"@"), "\n")
	case r.take("'"):
		var text strings.Builder
		for text.WriteString(r.until("'")); r.take("'"); {
			text.WriteString("'" + r.until("'"))
		}
		return text.String()
	case r.take(`"`):
		return r.expanding(`"`)
	case r.take("${"):
		return r.windowsVariable(r.until("}"))
	case r.take("$"):
		name := r.name("?")
		if !strings.HasPrefix(r.rest, "::") && r.take(":") {
			name += ":" + r.name("")
		}
		if name == "" {
			return "$"
		}
		return r.windowsVariable(name)
	default: // @splat
		r.next()
		r.name("")
	}
	return unknown
}

func (r *psReader) expanding(closer string) string {
	var text strings.Builder
	for {
		switch {
		case r.rest == "":
			r.broken = true
			return text.String()
		case closer == `"` && r.take(`""`):
			text.WriteByte('"')
		case r.take(closer):
			return text.String()
		case r.take("`"):
			text.WriteString(r.escaped())
		case r.at("$"):
			text.WriteString(r.value())
		default:
			text.WriteString(r.next())
		}
	}
}

func (r *psReader) escaped() string {
	c := r.next()
	if i := strings.Index("nrt", c); i >= 0 && c != "" {
		return "\n\n\t"[i : i+1]
	} else if c == "u" && r.take("{") {
		r.until("}")
		return unknown
	}
	return c
}

func (r *psReader) arguments() (args []argument) {
	for listed := false; ; {
		r.spend(2)
		switch r.skipBlanks(); {
		case listed && r.take("\n"):
		case r.rest == "" || r.at(psEnds):
			return args
		case r.take(","):
			listed = true
		case r.take("--% "): // the rest goes to the program as cmd would read it
			line, _, _ := strings.Cut(r.rest[:strings.IndexByte(r.rest+"\n", '\n')], "|")
			r.rest = r.rest[len(line):]
			for _, word := range cmdWords(r.cmdExpand(line)) {
				args = append(args, argument{text: strings.ReplaceAll(word, `"`, "")})
			}
		case r.redirection():
		default:
			arg := r.word()
			arg.listed, listed = listed, false
			args = append(args, arg)
		}
	}
}

func (r *psReader) word() argument {
	quoted, block := r.at(`'"`), r.at("{")
	if r.at(`({@'"`) { // these end a word that they start
		text := r.value()
		if r.rest != "" && !r.at(" ") && r.members("") {
			text = unknown
		}
		return argument{text: text, quoted: quoted, block: block}
	}
	var text strings.Builder
	for r.rest != "" && !r.at(" ,({"+psEnds) {
		switch {
		case r.take("`\n"):
			return argument{text: text.String()}
		case r.take("`"):
			text.WriteString(r.escaped())
		case r.at(`$'"`):
			leads := text.Len() == 0 || strings.HasSuffix(text.String(), ":")
			if value := r.value(); leads && r.members("") {
				text.WriteString(unknown)
			} else {
				text.WriteString(value)
			}
		case r.at("[") && strings.HasPrefix(text.String(), unknown):
			r.name("[]-")
			r.members("")
		default:
			text.WriteString(r.next())
		}
	}
	return argument{text: text.String()}
}

// redirection reads one such as 2>&1 or >> file, if it comes next.
func (r *psReader) redirection() bool {
	rest := r.rest
	if r.at("123456*") {
		rest = rest[1:]
	}
	if !strings.HasPrefix(rest, ">") {
		return false
	}
	r.rest = rest[1:]
	how := overwrite
	if r.take(">") {
		how = write
	}
	if !r.take("&1") && !r.take("&2") {
		r.skipBlanks()
		r.touchWindows(how, r.word().text)
	}
	return true
}

// method judges a call of a .NET method, on the type kind if it is static.
func (a *analysis) method(kind, name string) {
	lower := strings.ToLower(name)
	switch {
	case kind == "" && in(textMethods, lower), in(pureTypes, kind):
	case wordFits(lookingMethods, lower) == surely && lower != "getscriptblock" && lower != "getmethod":
	default:
		a.report(Ask, "dotnet-method/"+shown(lower), "it calls the .NET method "+shown(name)+", which may change things")
	}
}
