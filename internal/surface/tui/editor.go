package tui

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"
)

const (
	maxInput = 4 << 20 // bytes, as for piped input
	// A paste over these is shown as a label.
	pasteLines = 8
	pasteBytes = 2000
)

// editor is the draft of the next message.
type editor struct {
	textarea.Model
	pastes []string // each label, then what it stands for
}

func newEditor() editor {
	area := textarea.New()
	area.Prompt, area.ShowLineNumbers, area.DynamicHeight, area.MaxWidth, area.MaxContentHeight = "", false, true, 0, 10_000
	area.KeyMap.Paste.SetEnabled(false) // both would run a program for the clipboard of the wrong machine
	area.KeyMap.CopySelection.SetEnabled(false)
	area.KeyMap.InsertNewline.SetKeys("ctrl+j", "alt+enter", "shift+enter")
	styles := textarea.Styles{Cursor: textarea.CursorStyle{Blink: true}}
	styles.Focused.Selection = styles.Focused.Selection.Reverse(true)
	area.SetStyles(styles)
	area.SetVirtualCursor(false)
	area.Focus()
	return editor{Model: area}
}

func (e *editor) press(key tea.KeyPressMsg) { e.Model, _ = e.Update(key) }

// insert adds text at the cursor. What is long, or has tabs that the field would lose, stays behind a label.
func (e *editor) insert(text string) {
	text = harmless(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text))
	if lines := strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1; lines > pasteLines || len(text) > pasteBytes || strings.Contains(text, "\t") {
		label := fmt.Sprintf("[#%d: %d lines, %.20s…]", len(e.pastes)/2+1, lines, oneLine(text))
		e.pastes, text = append(e.pastes, label, text), label
	}
	e.Model, _ = e.Update(tea.PasteMsg{Content: text})
}

func (e *editor) set(text string) {
	e.Reset()
	e.pastes = nil
	e.insert(text)
}

// text returns the draft with its pastes in place.
func (e *editor) text() string { return strings.NewReplacer(e.pastes...).Replace(e.Value()) }

// beforeCursor returns the cursor's line up to it.
func (e *editor) beforeCursor() string {
	return string([]rune(strings.Split(e.Value(), "\n")[e.Line()])[:e.Column()])
}

func (e *editor) onFirstRow() bool { return e.Line() == 0 && e.LineInfo().RowOffset == 0 }

func (e *editor) onLastRow() bool {
	info := e.LineInfo()
	return e.Line() == e.LineCount()-1 && info.RowOffset >= info.Height-1
}

// lines lays the draft out, and returns where the cursor is in it.
func (e *editor) lines(width, height int) ([]string, *tea.Cursor) {
	if e.Width() != width || e.MaxHeight != height {
		e.MaxHeight = height
		e.SetWidth(width)
		e.Model, _ = e.Update(nil)
	}
	if e.Value() == "" { // as it mostly is while a reply streams
		return []string{""}, e.Cursor()
	}
	lines := strings.Split(e.View(), "\n")
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return lines, e.Cursor()
}

// openEditor hands the draft to the user's own editor.
func (m *model) openEditor() {
	file, err := os.CreateTemp("", "hermes-*.md")
	if err != nil {
		m.report(err)
		return
	}
	_, err = file.WriteString(m.editor.text())
	if err = errors.Join(err, file.Close()); err != nil {
		m.report(errors.Join(err, os.Remove(file.Name())))
		return
	}
	name, command := m.Env.Editor(file.Name())
	program := exec.CommandContext(m.terminated, command[0], command[1:]...)
	program.Env, program.WaitDelay = m.Env.Pairs(), time.Second
	program.Cancel = func() error { return program.Process.Signal(syscall.SIGTERM) }
	m.editing = true
	m.do(tea.ExecProcess(program, func(err error) tea.Msg {
		defer os.Remove(file.Name())
		var text []byte
		if err == nil {
			text, err = os.ReadFile(file.Name())
		}
		return update(func() {
			m.editing = false
			if m.rearm(); err != nil {
				m.report(fmt.Errorf("the editor %q failed (%w); set EDITOR to the one you use", name, err))
			} else if m.fits(len(text)) {
				m.editor.set(strings.TrimRight(strings.TrimPrefix(string(text), "\ufeff"), "\r\n"))
			}
		})
	}))
}

func (m *model) fits(size int) bool {
	if size > maxInput {
		m.add(failure(m.say("That is over the limit of %d MiB. Save it to a file, and name the file.", maxInput>>20)))
	}
	return size <= maxInput
}
