package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"hermes/internal/text/printable"
)

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func plain(text string) string   { return printable.Plain(text) }
func visible(text string) string { return printable.Visible(text) }

// clip puts text on one line of at most width characters.
func clip(text string, width int) string {
	text = strings.Join(strings.Fields(plain(fmt.Sprintf("%.*s", 4*width, text))), " ")
	if runes := []rune(text); len(runes) > width {
		return string(runes[:width-1]) + "…"
	}
	return text
}

// lineReader reads lines in a way that can be given up on.
type lineReader struct {
	source  *bufio.Reader
	pending chan lineResult // the read in flight, if any
}

type lineResult struct {
	line string
	err  error
}

func (a *app) readLine(ctx context.Context) (string, error) {
	if a.lines == nil {
		a.lines = &lineReader{source: bufio.NewReader(a.stdin)}
	}
	r := a.lines
	if r.pending == nil {
		r.pending = make(chan lineResult, 1)
		go func(done chan<- lineResult) {
			line, err := r.source.ReadString('\n')
			if line != "" {
				err = nil
			}
			done <- lineResult{strings.TrimSpace(line), err}
		}(r.pending)
	}
	select {
	case result := <-r.pending:
		r.pending = nil
		return result.line, result.err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// ask prints a question and reads the answer. Nothing typed earlier counts as one.
func (a *app) ask(ctx context.Context, question string) (string, error) {
	if a.lines != nil && len(a.lines.pending) > 0 {
		a.lines.pending = nil
	}
	if file, ok := a.stdin.(*os.File); ok {
		discardTypeahead(file)
	}
	fmt.Fprint(a.stderr, question)
	answer, err := a.readLine(ctx)
	if err != nil {
		fmt.Fprintln(a.stderr)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return answer, err
}

func (a *app) askSecret(ctx context.Context, name string) (string, error) {
	return a.askHidden(ctx, "Value for "+plain(name)+" (not shown): ")
}

// askHidden is ask for an answer that a terminal must not show.
func (a *app) askHidden(ctx context.Context, question string) (string, error) {
	if file, ok := a.stdin.(*os.File); ok && isTerminal(file) {
		var stop context.CancelFunc
		ctx, stop = a.untilSignalled(ctx) // or the echo would stay off
		defer stop()
		restore, err := hideTyping(file)
		if err != nil {
			return "", err
		}
		defer restore()
	}
	return a.ask(ctx, question)
}

// confirm returns nil if the user says yes.
func (a *app) confirm(question string) error {
	if !isTerminal(a.stdin) {
		return fmt.Errorf("%s There is no terminal to ask on: add --yes to go ahead", plain(question))
	}
	answer, err := a.ask(context.Background(), plain(question)+" [y/N] ")
	if err == nil && !strings.EqualFold(answer, "y") && !strings.EqualFold(answer, "yes") {
		return errors.New("cancelled; nothing changed")
	}
	return err
}
