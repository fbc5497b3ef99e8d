// Package logs writes a profile's agent.log, gateway.log and errors.log, and reads its logs back.
// Any number of processes may do both at once.
package logs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"hermes/internal/config"
)

const (
	timeLayout    = "2006-01-02 15:04:05,000"
	levelCritical = slog.LevelError + 4
	maxLineBytes  = 16 << 10
	errorsMaxSize = 2 << 20
	errorsBackups = 2
)

// Open returns the profile's logger. The attribute "session" becomes a line's [id], and
// "logger" its name. mask hides secrets. No file is opened before the first line, and Close
// reports the first line that could not be written.
func Open(home config.Home, settings config.Logging, mask func(string) string) (*slog.Logger, io.Closer) {
	return open(home, "agent", settings, mask, nil)
}

// OpenGateway is Open for gateway.log. Each line also goes to echo.
func OpenGateway(home config.Home, settings config.Logging, mask func(string) string, echo func(line []byte)) (*slog.Logger, io.Closer) {
	return open(home, "gateway", settings, mask, echo)
}

func open(home config.Home, name string, settings config.Logging, mask func(string) string, echo func([]byte)) (*slog.Logger, io.Closer) {
	level, _ := ParseLevel(settings.Level) // config checked it
	out := &output{
		level:  level,
		mask:   mask,
		echo:   echo,
		agent:  rotatingFile{path: path(home, name), maxSize: int64(settings.MaxSizeMB) << 20, backups: settings.BackupCount},
		errors: rotatingFile{path: path(home, "errors"), maxSize: errorsMaxSize, backups: errorsBackups},
	}
	return slog.New(&handler{out: out, name: name}), out
}

func path(home config.Home, name string) string { return home.Path("logs", name+".log") }

// ParseLevel reads the name of a level, in any case.
func ParseLevel(name string) (slog.Level, error) {
	switch strings.ToUpper(name) {
	case "DEBUG":
		return slog.LevelDebug, nil
	case "INFO":
		return slog.LevelInfo, nil
	case "WARNING", "WARN":
		return slog.LevelWarn, nil
	case "ERROR":
		return slog.LevelError, nil
	case "CRITICAL":
		return levelCritical, nil
	}
	return slog.LevelInfo, fmt.Errorf("%q is not a level; use DEBUG, INFO, WARNING, ERROR or CRITICAL", name)
}

func levelName(level slog.Level) string {
	switch {
	case level < slog.LevelInfo:
		return "DEBUG"
	case level < slog.LevelWarn:
		return "INFO"
	case level < slog.LevelError:
		return "WARNING"
	case level < levelCritical:
		return "ERROR"
	}
	return "CRITICAL"
}

// output is what a logger shares with those derived from it.
type output struct {
	level         slog.Level
	mask          func(string) string
	echo          func([]byte)
	agent, errors rotatingFile
}

func (o *output) Close() error { return errors.Join(o.agent.close(), o.errors.close()) }

type handler struct {
	out           *output
	session, name string
	group         string // "a.b." inside groups
	pairs         []byte // " key=value" for each other attribute
}

func (h *handler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= min(h.out.level, slog.LevelWarn)
}

func (h *handler) derive() *handler {
	derived := *h
	derived.pairs = slices.Clip(h.pairs)
	return &derived
}

func (h *handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h = h.derive()
	for _, attr := range attrs {
		h.add(h.group, attr)
	}
	return h
}

func (h *handler) WithGroup(name string) slog.Handler {
	if h = h.derive(); name != "" {
		h.group += name + "."
	}
	return h
}

func (h *handler) add(group string, attr slog.Attr) {
	switch value := attr.Value.Resolve(); {
	case value.Kind() == slog.KindGroup:
		if attr.Key != "" {
			group += attr.Key + "."
		}
		for _, member := range value.Group() {
			h.add(group, member)
		}
	case attr.Key == "":
	case attr.Key == "session":
		h.session = value.String()
	case attr.Key == "logger":
		h.name = value.String()
	default:
		text := value.String()
		if text == "" || strings.ContainsAny(text, ` "=`) {
			text = strconv.Quote(h.out.mask(text)) // quoting could disguise a secret from the later mask
		}
		h.pairs = append(h.pairs, " "+group+attr.Key+"="+text...)
	}
}

func (h *handler) Handle(_ context.Context, record slog.Record) error {
	h = h.derive()
	record.Attrs(func(attr slog.Attr) bool {
		h.add(h.group, attr)
		return true
	})
	text := h.name + ": " + record.Message + string(h.pairs)
	if h.session != "" {
		text = "[" + h.session + "] " + text
	}
	line := record.Time.AppendFormat(make([]byte, 0, 64+min(len(text), maxLineBytes)), timeLayout)
	line = append(line, " "+levelName(record.Level)+" "...)
	line = appendOneLine(line, h.out.mask(text))
	var err error
	if record.Level >= h.out.level {
		if err = h.out.agent.write(line); h.out.echo != nil {
			h.out.echo(line)
		}
	}
	if record.Level >= slog.LevelWarn {
		err = errors.Join(err, h.out.errors.write(line))
	}
	return err
}

// appendOneLine escapes what would forge another line or drive a terminal, and ends the line.
func appendOneLine(line []byte, text string) []byte {
	for at, r := range text {
		if len(line) >= maxLineBytes {
			return fmt.Appendf(line, "… (%d more bytes)\n", len(text)-at)
		}
		if unicode.IsControl(r) || r == '\u2028' || r == '\u2029' {
			line = append(line, strings.Trim(strconv.QuoteRune(r), "'")...)
		} else {
			line = utf8.AppendRune(line, r)
		}
	}
	return append(line, '\n')
}
