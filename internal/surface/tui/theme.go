package tui

import (
	"strconv"
	"strings"

	"github.com/charmbracelet/colorprofile"
)

// style is one colour, one background and any attributes. A theme gives it its looks.
type style uint16

const (
	normal style = iota
	muted
	accent
	good
	bad
	caution
	literal // code within prose
	keyword
	quoted
	number
	callable
	colours style = 0x0f
)

const (
	onAdded style = (iota + 1) << 4
	onRemoved
	onUser
	onAlarm
	backgrounds style = 0xf0
)

const (
	bold style = 1 << (iota + 8)
	italic
	underline
	struck
)

func (s style) in(colour style) style { return s&^colours | colour }

type theme int

const (
	// anyBackground keeps to the terminal's own 16 colours, which its user has made readable.
	anyBackground theme = iota
	dark
	light
	noColour
)

// chooseTheme asks the terminal nothing. If the result may be bettered by its answer, ask is set.
func chooseTheme(setting string, depth colorprofile.Profile, env map[string]string) (_ theme, ask bool) {
	switch {
	case env["NO_COLOR"] != "" || depth < colorprofile.ANSI:
		return noColour, false
	case depth == colorprofile.ANSI:
		return anyBackground, false
	case setting == "dark":
		return dark, false
	case setting == "light":
		return light, false
	}
	return anyBackground, true
}

// tints reports whether the background is known well enough to shade it.
func (t theme) tints() bool { return t == dark || t == light }

// shade gives rows a background to their full width, where the theme has any.
func (t theme) shade(rows []row, width int, background style) []row {
	for i := 0; t.tints() && background != normal && i < len(rows); i++ {
		rows[i] = rows[i].fill(width, background)
	}
	return rows
}

// parameters returns the SGR parameters of a colour or a background, or "".
func (t theme) parameters(s style) string {
	pick := func(basic string, onDark, onLight int) string {
		layer := "38;5;"
		if s&backgrounds != 0 {
			layer = "48;5;"
		}
		return [...]string{basic, layer + strconv.Itoa(onDark), layer + strconv.Itoa(onLight), ""}[t]
	}
	switch s {
	case muted:
		if t == noColour {
			return "2"
		}
		return pick("2", 245, 243)
	case accent:
		return pick("35", 141, 91)
	case good:
		return pick("32", 114, 28)
	case bad:
		return pick("31", 203, 160)
	case caution:
		return pick("33", 221, 130)
	case literal:
		return pick("36", 117, 25)
	case keyword:
		return pick("35", 176, 127)
	case quoted:
		return pick("32", 150, 28)
	case number:
		return pick("33", 215, 130)
	case callable:
		return pick("36", 75, 26)
	case onAdded:
		return pick("", 22, 194)
	case onRemoved:
		return pick("", 52, 224)
	case onUser:
		return pick("", 236, 254)
	case onAlarm:
		return [...]string{"97;41", "38;5;231;48;5;160", "38;5;231;48;5;160", "7"}[t]
	}
	return ""
}

// sequence returns what switches a style on, or "".
func (t theme) sequence(s style) string {
	if s == normal {
		return ""
	}
	var all []string
	for i, attribute := range []string{"1", "3", "4", "9"} {
		if s&(bold<<i) != 0 {
			all = append(all, attribute)
		}
	}
	if tint := s & backgrounds; t.tints() && (tint == onAdded || tint == onRemoved) {
		s = s.in(normal) // the tint says it, and the text stays easy to read
	}
	for _, part := range []style{s & colours, s & backgrounds} {
		if parameters := t.parameters(part); parameters != "" {
			all = append(all, parameters)
		}
	}
	if all == nil {
		return ""
	}
	return "\x1b[" + strings.Join(all, ";") + "m"
}

// paint makes a row ready for the terminal. It is the only source of escape sequences in what we show.
func (t theme) paint(r row) string {
	var out strings.Builder
	for _, s := range r {
		text := flat(s.text)
		if on := t.sequence(s.style); on != "" && text != "" {
			text = on + text + "\x1b[m"
		}
		out.WriteString(text)
	}
	return out.String()
}

func (t theme) paintAll(rows []row) []string {
	lines := make([]string, len(rows))
	for i, r := range rows {
		lines[i] = t.paint(r)
	}
	return lines
}
