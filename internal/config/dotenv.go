package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// The .env grammar is python-dotenv's, which wrote and read these files before us. Go's
// dotenv libraries expand $NAME, which corrupts a password such as pa$SW0rd.

// assignment is one NAME=value of a .env file.
type assignment struct {
	name, value      string
	line             int
	start, end       int // the whole lines that it covers
	valueAt, valueTo int // the value with its quotes
}

func scanDotenv(file textFile) ([]assignment, error) {
	var found []assignment
	text := file.text
	for start, line := 0, 1; start < len(text); {
		end := lineEnd(text, start)
		statement := strings.TrimSpace(text[start:end])
		// A bare name, as in `export NAME`, sets nothing.
		if statement != "" && statement[0] != '#' && !isVarName(withoutExport(statement)) {
			a, problem := scanAssignment(text, start)
			if problem != "" {
				return nil, Finding{Where: atLine(file.path, line), Text: problem}
			}
			a.line = line
			found, end = append(found, a), a.end
		}
		line += strings.Count(text[start:end], "\n")
		start = end
	}
	return found, nil
}

// scanAssignment reads the statement at start. Its complaint never quotes a value.
func scanAssignment(text string, start int) (a assignment, problem string) {
	a = assignment{start: start, end: lineEnd(text, start)}
	left, right, ok := strings.Cut(text[start:a.end], "=")
	if a.name = withoutExport(left); !ok || !isVarName(a.name) {
		return a, "expected NAME=value; start the line with # if it is a comment"
	}
	a.valueAt = a.end - len(strings.TrimLeft(right, " \t"))
	rest := text[a.valueAt:]
	if strings.HasPrefix(rest, "“") || strings.HasPrefix(rest, "‘") {
		return a, a.name + ` is in curly quotes; use straight ones (' or ")`
	}
	if !strings.HasPrefix(rest, `"`) && !strings.HasPrefix(rest, "'") {
		right, _, _ = strings.Cut(right, " #")
		right, _, _ = strings.Cut(right, "\t#")
		if a.value = strings.TrimSpace(right); a.value == "" {
			a.valueAt = start + len(left) + 1
		}
		a.valueTo = a.valueAt + len(a.value)
		return a, ""
	}
	value, length := unquote(rest)
	a.value, a.valueTo = value, a.valueAt+length
	a.end = lineEnd(text, a.valueTo)
	if tail := strings.TrimSpace(text[a.valueTo:a.end]); length == 0 || tail != "" && tail[0] != '#' {
		return a, "the quotes of " + a.name + ` do not match; close them at the end of the value, and put \ before a quote inside it`
	}
	return a, ""
}

// unquote reads the quoted string that text starts with. Its length is 0 if it never ends.
func unquote(text string) (value string, length int) {
	quote, escapes, meanings := text[0], `\'`, `\'`
	if quote == '"' {
		escapes, meanings = `\'"abfnrtv`, "\\'\"\a\b\f\n\r\t\v"
	}
	var out []byte
	for i := 1; i < len(text); i++ {
		c := text[i]
		if c == quote {
			return string(out), i + 1
		}
		if c == '\\' && i+1 < len(text) {
			if at := strings.IndexByte(escapes, text[i+1]); at >= 0 {
				c = meanings[at]
				i++
			}
		}
		out = append(out, c)
	}
	return "", 0
}

func lineEnd(text string, from int) int {
	if at := strings.IndexByte(text[from:], '\n'); at >= 0 {
		return from + at + 1
	}
	return len(text)
}

func withoutExport(text string) string {
	if words := strings.Fields(text); len(words) == 2 && words[0] == "export" {
		return words[1]
	}
	return strings.TrimSpace(text)
}

func isVarName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return !strings.ContainsRune("ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789abcdefghijklmnopqrstuvwxyz.-", r)
	})
}

// dotenvValues resolves ${NAME} and ${NAME:-default} against earlier lines, then inherited.
func dotenvValues(assignments []assignment, inherited Env) Env {
	values, visible := Env{}, Env{}
	maps.Copy(visible, inherited)
	budget := maxFileBytes // lines that double each other must not fill memory
	for _, a := range assignments {
		values[a.name] = replaceReferences(a.value, func(reference string) (string, bool) {
			name, fallback, _ := strings.Cut(reference, ":-")
			value := cmp.Or(visible[name], fallback)
			budget -= len(value)
			return value, budget >= 0
		})
		visible[a.name] = values[a.name]
	}
	return values
}

// setVariable gives every assignment of name the value, or adds one at the end.
func setVariable(file textFile, name, value string) (textFile, error) {
	assignments, err := scanDotenv(file)
	if err != nil {
		return file, err
	}
	if strings.ContainsAny(value, " \t\r\n#'\"\\$`&|;<>()“‘") || value != strings.TrimSpace(value) {
		if strings.ContainsAny(value, "\r\n'\\") {
			value = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`).Replace(value) + `"`
		} else {
			value = "'" + value + "'" // safe for a shell that sources the file, too
		}
	}
	found := false
	for _, a := range slices.Backward(assignments) {
		if a.name == name {
			rest := file.text[a.valueTo:]
			if strings.HasPrefix(rest, "#") {
				rest = " " + rest
			}
			file.text, found = file.text[:a.valueAt]+value+rest, true
		}
	}
	if !found {
		file.text = endLine(file.text) + name + "=" + value + "\n"
	}
	return file, nil
}

// dropVariables removes the assignments that unwanted picks.
func dropVariables(file textFile, unwanted func(assignment) bool) (textFile, error) {
	assignments, err := scanDotenv(file)
	for _, a := range slices.Backward(assignments) {
		if unwanted(a) {
			file.text = file.text[:a.start] + file.text[a.end:]
		}
	}
	return file, err
}

func endLine(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}
