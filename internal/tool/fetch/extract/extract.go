// Package extract turns a fetched page into text. The parsers run in a child process, so that a hostile
// page can take neither the agent's memory nor its time.
package extract

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ledongthuc/pdf"
	"golang.org/x/net/html/charset"
)

const (
	childWord = "__extract"
	timeout   = 20 * time.Second
	maxMemory = 2 << 30
	maxText   = 8 << 20
)

// Text is a page as a model reads it.
type Text struct{ Title, Content, Error string }

// Page extracts the text of a body that came from an address.
func Page(ctx context.Context, address, contentType string, body []byte) (Text, error) {
	kind, _, _ := mime.ParseMediaType(contentType) // blank if it makes no sense
	if sniffed := http.DetectContentType(body); kind == "" || kind == "application/octet-stream" || sniffed == "application/pdf" {
		kind, _, _ = strings.Cut(sniffed, ";")
	}
	switch {
	case kind == "application/pdf" || strings.HasSuffix(kind, "/html") || kind == "application/xhtml+xml":
		return inChild(ctx, body, kind, contentType, address)
	case strings.HasPrefix(kind, "text/") || utf8.Valid(body) && bytes.IndexByte(body, 0) < 0:
		text, err := io.ReadAll(decoded(body, contentType))
		return Text{Content: strings.TrimPrefix(string(text), "\uFEFF")}, err
	}
	return Text{}, fmt.Errorf("it is %s, which is not text, HTML or PDF", kind)
}

// decoded reads body in its declared charset. With none declared, the library would look only at its start.
func decoded(body []byte, contentType string) io.Reader {
	encoding, name, certain := charset.DetermineEncoding(body, contentType)
	if !certain && name == "windows-1252" && utf8.Valid(body) {
		return bytes.NewReader(body)
	}
	return encoding.NewDecoder().Reader(bytes.NewReader(body))
}

func inChild(ctx context.Context, body []byte, args ...string) (text Text, err error) {
	program := "/proc/self/exe" // this very program, also once its file is replaced
	if runtime.GOOS != "linux" {
		if program, err = os.Executable(); err != nil {
			return text, err
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("reading it took over %s", timeout))
	defer cancel()
	child := exec.CommandContext(ctx, program, append([]string{childWord}, args...)...)
	child.Stdin, child.Env = bytes.NewReader(body), []string{"GORACE=atexit_sleep_ms=0"}
	output, err := child.Output()
	if err != nil || json.Unmarshal(output, &text) != nil {
		return text, cmp.Or(context.Cause(ctx), errors.New("it is damaged, or too intricate to be read"))
	} else if text.Error != "" {
		return text, errors.New(text.Error)
	}
	return text, nil
}

// Main comes early in main. In the child it does not return.
func Main(args []string) {
	if len(args) != 4 || args[0] != childWord {
		return
	}
	limitMemory()
	debug.SetGCPercent(-1) // it lives for a moment
	debug.SetMemoryLimit(maxMemory / 8)
	var text Text
	body, err := io.ReadAll(os.Stdin)
	if err == nil && args[1] == "application/pdf" {
		text, err = fromPDF(body)
	} else if err == nil {
		text, err = fromHTML(decoded(body, args[2]), args[3])
	}
	if text.Content = text.Content[:min(len(text.Content), maxText)]; err != nil {
		text.Error = err.Error()
	}
	_ = json.NewEncoder(os.Stdout).Encode(text) // the parent sees that nothing came
	os.Exit(0)
}

func fromPDF(body []byte) (Text, error) {
	reader, err := pdf.NewReader(bytes.NewReader(body), int64(len(body)))
	if err != nil {
		return Text{}, fmt.Errorf("the PDF cannot be opened: %w", err)
	}
	var content strings.Builder
	for number := 1; number <= reader.NumPage() && content.Len() < maxText; number++ {
		// A PDF has glyphs at places, and no lines or spaces.
		var last pdf.Text
		for _, glyph := range reader.Page(number).Content().Text {
			if gap := glyph.Y - last.Y; last.S != "" && max(gap, -gap) > glyph.FontSize/2 {
				content.WriteByte('\n')
			} else if last.W > 0 && glyph.X-last.X-last.W > glyph.FontSize/5 && glyph.S != " " && last.S != " " {
				content.WriteByte(' ')
			}
			if glyph.S != "\n" {
				content.WriteString(glyph.S)
				last = glyph
			}
		}
		content.WriteString("\n\n")
	}
	if strings.TrimSpace(content.String()) == "" {
		return Text{}, errors.New("the PDF holds no text, only pictures")
	}
	return Text{Title: reader.Trailer().Key("Info").Key("Title").Text(), Content: strings.TrimSpace(content.String())}, nil
}
