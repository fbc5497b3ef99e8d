package tui

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"hermes/internal/profile"
)

// menu completes the word before the cursor. What it has fetched lasts until that word is left.
type menu struct {
	word     string
	choices  []choice
	selected int
	closed   bool

	skills  []profile.Command
	folders map[string][]fs.DirEntry // an entry that is nil has been asked for
}

// completable returns the slash command or the @ reference that ends at the cursor, or "".
func completable(before string, firstLine bool) string {
	if firstLine && strings.HasPrefix(before, "/") && !strings.ContainsAny(before[1:], " /") {
		return before
	}
	at := strings.LastIndex(before, "@")
	if at < 0 {
		return ""
	}
	previous, _ := utf8.DecodeLastRuneInString(before[:at])
	word := before[at:]
	inAddress := previous < utf8.RuneSelf && !unicode.IsSpace(previous) && previous != '('
	inQuotes := strings.Count(word, `"`) == 1
	if inAddress || strings.Contains(word, " ") && !inQuotes {
		return ""
	}
	return word
}

func (m *model) complete() {
	u := &m.menu
	word := completable(m.editor.beforeCursor(), m.editor.LineCount() == 1)
	if word == "" {
		*u = menu{}
		return
	}
	if u.word == "" {
		u.folders = map[string][]fs.DirEntry{}
		if word[0] == '/' {
			m.fetch(func(_ context.Context, seat Seat) update {
				skills := seat.Chat.Skills(m.Caller)
				return func() { u.skills = skills }
			})
		}
	}
	if word != u.word {
		u.word, u.selected, u.closed = word, 0, false
	}
	if word[0] == '/' {
		u.choices = m.commandChoices(word)
	} else {
		u.choices = m.pathChoices(word)
	}
	u.selected = min(u.selected, max(len(u.choices)-1, 0))
}

// fetch gets something for the menu, unless that has closed by then.
func (m *model) fetch(job func(context.Context, Seat) update) {
	m.background(func(ctx context.Context, seat Seat) update {
		then := job(ctx, seat)
		return func() {
			if m.menu.word != "" {
				then()
				m.complete()
			}
		}
	})
}

func (m *model) commandChoices(word string) []choice {
	typed := strings.ToLower(word[1:])
	meant := m.resolve(word)
	var first, starts, holds []choice
	for _, c := range slices.Concat(m.commands(), m.menu.skills) {
		next := choice{"/" + c.Name, c.Help + "  " + c.Args, "/" + c.Name}
		if c.Args != "" && c.Args[0] != '[' {
			next.value += " " // it cannot run as it is
		}
		switch {
		case c.Name == meant:
			first = append(first, next)
		case strings.HasPrefix(c.Name, typed):
			starts = append(starts, next)
		case strings.Contains(c.Name, "-"+typed):
			holds = append(holds, next)
		}
	}
	return slices.Concat(first, starts, holds)
}

func (m *model) pathChoices(word string) (choices []choice) {
	typed := word[1:]
	for _, kind := range []string{"file:", "folder:"} {
		typed = strings.TrimPrefix(typed, kind)
	}
	dir, start := path.Split(strings.TrimPrefix(typed, `"`))
	entries, asked := m.menu.folders[dir]
	if folders := m.menu.folders; !asked {
		folders[dir] = nil
		m.fetch(func(ctx context.Context, seat Seat) update {
			entries, _ := seat.Chat.ReadDir(ctx, dir+".") // a folder that cannot be read offers nothing
			return func() { folders[dir] = entries }
		})
	}
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(strings.ToLower(name), strings.ToLower(start)) || name[0] == '.' && start == "" || clean(name) != name || strings.ContainsAny(name, "\"\n") {
			continue
		}
		target, opening, closing := dir+name, "", ""
		if strings.ContainsAny(target, " ，。；：！？、）") {
			opening, closing = `"`, `"`
		}
		if entry.IsDir() {
			choices = append(choices, choice{label: target + "/", value: "@folder:" + opening + target + "/"})
		} else {
			choices = append(choices, choice{label: target, value: "@file:" + opening + target + closing + " "})
		}
	}
	for _, c := range []choice{
		{"@diff", m.say("changes that git has not staged"), "@diff "}, {"@staged", m.say("changes that git has staged"), "@staged "}, {"@git:1", m.say("the last commit"), "@git:1 "},
	} {
		if strings.HasPrefix(c.label, word) {
			choices = append(choices, c)
		}
	}
	return choices
}

func (u *menu) open() bool { return len(u.choices) > 0 && !u.closed }

// pressMenu reports whether the key was the menu's.
func (m *model) pressMenu(name string) bool {
	u := &m.menu
	if !u.open() {
		return false
	}
	value, isCommand := u.choices[u.selected].value, u.word[0] == '/'
	switch {
	case name == "esc":
		u.closed = true
	case name == "enter" && (!strings.HasSuffix(m.editor.Value(), u.word) && isCommand || u.selected == 0 && isWhole(u.word, value)):
		return false
	case name == "tab" || name == "enter":
		for start := m.editor.Column() - utf8.RuneCountInString(u.word); m.editor.Column() > max(start, 0); {
			m.editor.press(tea.KeyPressMsg{Code: tea.KeyBackspace})
		}
		m.editor.insert(value)
		if isCommand && !strings.HasSuffix(value, " ") {
			if name == "enter" {
				m.enter()
				return true
			}
			m.editor.insert(" ")
		}
		m.complete()
	default:
		return name != "ctrl+r" && move(&u.selected, len(u.choices), name)
	}
	return true
}

// isWhole reports whether a reference needs no completing, so that Enter sends the message.
func isWhole(word, first string) bool {
	return word[0] == '@' && (word == strings.TrimSpace(first) || strings.HasPrefix(word, "@folder:") && strings.HasSuffix(word, "/"))
}
