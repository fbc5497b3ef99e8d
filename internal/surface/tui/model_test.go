package tui

import (
	"context"
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"image/color"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/creack/pty"
	"golang.org/x/term"

	"hermes/internal/config"
	"hermes/internal/profile"
	"hermes/internal/turn"
)

func testSeat(t *testing.T) *Seat {
	dir := t.TempDir()
	work := filepath.Join(dir, "work")
	err := errors.Join(os.MkdirAll(work+"/inside", 0o700), os.Symlink(dir, work+"/link"),
		os.WriteFile(dir+"/config.yaml", []byte("model: {default: m, provider: custom, base_url: 'http://model.invalid/v1'}\n"), 0o600))
	cfg, loadErr := config.Load(config.Home{Root: dir, Dir: dir, Profile: "default"}, config.Env{"HOME": dir})
	if err = errors.Join(err, loadErr); err != nil {
		t.Fatal(err)
	}
	seat := &Seat{}
	if seat.Profile, err = profile.Open(cfg, profile.Overrides{Dir: work}); err != nil {
		t.Fatal(err)
	}
	if seat.Chat, _, err = seat.Profile.Chat(t.Context(), profile.Opening{Surface: "cli", Dir: work}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { seat.Close() })
	return seat
}

// desk is a model whose clock the test moves.
type desk struct {
	*model
	clock time.Time
}

func newDesk(t *testing.T) *desk {
	d := &desk{model: newModel(t.Context(), testSeat(t), Options{}, colorprofile.ANSI256, 80, 24), clock: time.Now()}
	d.now = func() time.Time { return d.clock }
	t.Cleanup(d.work.stop)
	return d
}

// typeKeys types each character after a pause.
func (d *desk) typeKeys(pause time.Duration, text string) {
	for _, r := range text {
		key := tea.KeyPressMsg{Code: r, Text: string(r)}
		if r == '\r' {
			key = tea.KeyPressMsg{Code: tea.KeyEnter}
		}
		d.clock = d.clock.Add(pause)
		d.handle(key)
	}
}

func (d *desk) put(p *prompt) chan answer {
	p.answers = make(chan answer, 1)
	d.pose(p)
	return p.answers
}

func TestTypingOnDoesNotAnswerAnApproval(t *testing.T) {
	d := newDesk(t)
	d.typeKeys(200*time.Millisecond, "and ")
	answers := d.put(&prompt{approval: &turn.Approval{Action: "rm -rf x"}})
	d.typeKeys(time.Second, "also do so\r")
	d.typeKeys(time.Minute, " ")
	d.typeKeys(100*time.Millisecond, "as")
	if len(answers) > 0 || d.editor.Value() != "and also do so as" {
		t.Fatalf("%d answers, and the draft is %q", len(answers), d.editor.Value())
	}
	if d.typeKeys(2*time.Second, "s"); len(answers) == 0 || (<-answers).decision != turn.ForSession {
		t.Error("a key after a pause did not answer")
	}
}

func TestAKeyOnItsWayAnswersNothing(t *testing.T) {
	d := newDesk(t)
	first := d.put(&prompt{approval: &turn.Approval{OnceOnly: true}})
	second := d.put(&prompt{approval: &turn.Approval{}})
	d.typeKeys(10*time.Millisecond, "o")
	if d.typeKeys(time.Minute, "a"); len(first) > 0 {
		t.Fatal("answered by an early key, or by one that is not offered")
	}
	d.typeKeys(time.Minute, "o")
	if d.typeKeys(10*time.Millisecond, "o"); len(first) != 1 || len(second) != 0 {
		t.Errorf("a doubled key gave %d and %d answers", len(first), len(second))
	}
}

func TestAllOfALongCommandCanBeRead(t *testing.T) {
	d := newDesk(t)
	d.put(&prompt{approval: &turn.Approval{Action: "true" + strings.Repeat("\n", 60) + "rm\x1b[8m -rf x"}})
	if view := d.View().Content; !strings.Contains(view, "pgdn shows more") || !strings.Contains(view, "Approval needed") {
		t.Errorf("nothing says that there is more:\n%s", view)
	}
	d.clock = d.clock.Add(time.Minute)
	for range 30 {
		d.handle(tea.KeyPressMsg{Code: tea.KeyPgDown})
	}
	if view := d.View().Content; !strings.Contains(view, `rm\x1b[8m -rf x`) {
		t.Errorf("the end cannot be seen:\n%s", view)
	}
}

func TestALatePasswordGoesNowhere(t *testing.T) {
	d := newDesk(t)
	p := &prompt{secret: true}
	d.put(p)
	d.typeKeys(0, "hunt")
	shown := d.View().Content
	d.withdraw(p, true)
	d.typeKeys(0, "er2\r")
	if strings.Contains(shown, "hunt") || d.editor.Value() != "" || len(d.held)+len(d.prompts)+len(d.history.all()) > 0 {
		t.Errorf("draft %q, %d messages, screen:\n%s", d.editor.Value(), len(d.held), shown)
	}
}

func TestCompletionStaysInTheWorkingDirectory(t *testing.T) {
	chat := testSeat(t).Chat
	for name, want := range map[string]int{".": 2, "..": 0, "link/.": 0, "/": 0, "~": 0} {
		if entries, err := chat.ReadDir(t.Context(), name); err != nil || len(entries) != want {
			t.Errorf("%s has %v, %v", name, entries, err)
		}
	}
}

func TestTheThemeFollowsTheTerminalsAnswer(t *testing.T) {
	d := newDesk(t)
	for background, want := range map[color.Color]theme{color.White: light, color.Black: dark} {
		if d.handle(tea.BackgroundColorMsg{Color: background}); d.theme != want {
			t.Errorf("the theme on %v is %d", background, d.theme)
		}
	}
}

func TestAnySizeCanBeDrawn(t *testing.T) {
	d := newDesk(t)
	d.add(prose("|a|b|\n|-|-|\n|1|2|\n\n- > ```\n  > x"))
	d.typeKeys(0, "/")
	for _, state := range []func(){func() {}, func() { d.FullScreen = true }, d.searchHistory, func() { d.put(&prompt{question: "?"}) }} {
		state()
		for _, size := range [][2]int{{1, 1}, {5, 3}, {20, 6}, {80, 2}, {500, 200}} {
			d.resize(size[0], size[1])
			if lines := strings.Count(d.View().Content, "\n") + 1; lines > size[1] {
				t.Errorf("%d lines at %v", lines, size)
			}
		}
	}
}

func TestScrollingReachesBothEnds(t *testing.T) {
	d := newDesk(t)
	d.FullScreen = true
	for i := range 100 {
		d.add(prose("line-" + strconv.Itoa(i)))
	}
	page := func(code rune, want string) {
		for range 20 {
			d.View()
			d.handle(tea.KeyPressMsg{Code: code})
		}
		if d.add(prose("newest")); !strings.Contains(d.View().Content, want) {
			t.Errorf("%q is not shown", want)
		}
	}
	page(tea.KeyPgUp, "Hermes")
	page(tea.KeyPgDown, "newest")
}

func TestAPanicGivesTheTerminalBack(t *testing.T) {
	keyboard, tty, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer keyboard.Close()
	defer tty.Close()
	before, _ := term.GetState(int(tty.Fd()))
	go func() {
		_, _ = keyboard.Read(make([]byte, 1)) // the terminal is raw by now
		_, _ = keyboard.WriteString("/profile list\r")
		_, _ = io.Copy(io.Discard, keyboard)
	}()
	err = Run(t.Context(), testSeat(t), Options{In: tty, Out: tty, Env: config.Env{"TERM": "xterm"}, FullScreen: true,
		Profiles: func(context.Context, string, []string) (string, error) { panic("on purpose") }})
	if after, _ := term.GetState(int(tty.Fd())); !errors.Is(err, tea.ErrProgramPanic) || *after != *before {
		t.Errorf("got %v, and the modes %v, which were %v", err, after, before)
	}
}

func TestEveryMessageHasItsChinese(t *testing.T) {
	files, _ := filepath.Glob("*.go")
	used := map[string]bool{}
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if call, ok := node.(*ast.CallExpr); ok {
				if method, ok := call.Fun.(*ast.SelectorExpr); ok && method.Sel.Name == "say" {
					english, _ := strconv.Unquote(call.Args[0].(*ast.BasicLit).Value)
					if used[english] = true; chinese()[english] == "" || strings.Count(english, "%") != strings.Count(chinese()[english], "%") {
						t.Errorf("%q is %q", english, chinese()[english])
					}
				}
			}
		}
	}
	if len(used) != len(chinese()) {
		t.Errorf("%d messages, but %d translations", len(used), len(chinese()))
	}
}
