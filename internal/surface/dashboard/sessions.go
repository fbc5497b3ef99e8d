package dashboard

import (
	"cmp"
	"encoding/base64"
	"errors"
	"io"
	"log/slog"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/a-h/templ"

	"hermes/internal/store/session"
	"hermes/internal/store/usage"
	"hermes/internal/turn"
)

const (
	perPage         = 50
	messagesPerPage = 100
)

// listing is a page of sessions, or of the messages that match a query.
type listing struct {
	sources  []string
	sessions []session.Summary
	hits     []session.Hit
	more     string // the next page
}

func (v *visit) sessions() (templ.Component, error) {
	stores, err := v.open()
	if err != nil {
		return nil, err
	}
	var l listing
	if l.sources, err = stores.Sessions.Sources(); err != nil {
		return nil, err
	}
	query, source, skip := v.query("q"), v.query("source"), int(v.number("skip"))
	if query == "" {
		l.sessions, err = stores.Sessions.ListFrom(session.Scope{}, source, skip, perPage+1)
	} else {
		passed := 0
		l.hits, err = stores.Sessions.Search(v.r.Context(), session.Search{Query: query}, perPage+1, func(hit session.Hit) bool {
			if source != "" && hit.Source != source {
				return false
			}
			passed++
			return passed > skip
		})
	}
	if len(l.sessions)+len(l.hits) > perPage {
		l.sessions, l.hits = l.sessions[:min(perPage, len(l.sessions))], l.hits[:min(perPage, len(l.hits))]
		l.more = v.link("/sessions", "q", query, "source", source, "skip", strconv.Itoa(skip+perPage))
	}
	return v.sessionsPage(l), err
}

// marked cuts text so that the pieces at odd places are those that match a term.
func marked(text string, terms []string) (pieces []string) {
	start := 0
	for at := 0; at < len(text); {
		i := slices.IndexFunc(terms, func(term string) bool {
			return term != "" && strings.EqualFold(text[at:min(len(text), at+len(term))], term)
		})
		if i < 0 {
			_, size := utf8.DecodeRuneInString(text[at:])
			at += size
			continue
		}
		end := min(len(text), at+len(terms[i]))
		pieces, start, at = append(pieces, text[start:at], text[at:end]), end, end
	}
	return append(pieces, text[start:])
}

func (v *visit) session() (templ.Component, error) {
	stores, err := v.open()
	if err != nil {
		return nil, err
	}
	summary, err := stores.Sessions.Summarise(v.r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	page, err := stores.Sessions.Page(summary.ID, v.number("message"), messagesPerPage)
	totals, totalsErr := stores.Usage.Totals(usage.Filter{Session: summary.ID}, usage.All)
	v.title = cmp.Or(v.mask(summary.Title), summary.ID)
	return v.sessionPage(summary, page, append(totals, usage.Total{})[0]), errors.Join(err, totalsErr)
}

// maskedLines masks JSON that comes a whole line at a time.
type maskedLines struct{ *visit }

func (m maskedLines) Write(line []byte) (int, error) {
	_, err := io.WriteString(m.w, m.masker.MaskJSON(string(line)))
	return len(line), err
}

func (v *visit) export() error {
	stores, err := v.open()
	id := v.query("session")
	if err == nil && id != "" {
		_, err = stores.Sessions.Summarise(id)
	}
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "application/jsonl")
	v.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": cmp.Or(id, v.home.Profile+"-sessions") + ".jsonl"}))
	if _, err := stores.Sessions.Export(maskedLines{v}, id, v.query("source")); err != nil {
		v.server.note(slog.LevelWarn, "an export failed", "profile", v.home.Profile, "error", err)
		panic(http.ErrAbortHandler) // so that the browser does not take a part for the whole
	}
	return nil
}

// picture serves one that a stored message holds. One that it only names is never fetched.
func (v *visit) picture() error {
	stores, err := v.open()
	if err != nil {
		return err
	}
	_, messages, err := stores.Sessions.Around(session.Scope{}, "", v.number("message"), 0)
	if n := v.number("n"); len(messages) > 0 && n < int64(len(messages[0].Images)) {
		_, encoded, _ := strings.Cut(messages[0].Images[n].URL, ";base64,")
		data, _ := base64.StdEncoding.DecodeString(encoded) // what is left is judged by its content
		if _, isImage := turn.ImageOf(data); isImage {
			v.write(http.StatusOK, http.DetectContentType(data), data)
			return nil
		}
	}
	return cmp.Or(err, error(missing{errors.New("that picture is not stored here")}))
}

func (v *visit) renameSession() (outcome, error) {
	stores, err := v.open()
	if err != nil {
		return outcome{}, err
	}
	return outcome{}, stores.Sessions.Rename(v.r.PathValue("id"), v.mask(v.field("title")))
}

func (v *visit) deleteSession() (outcome, error) {
	stores, err := v.open()
	if err != nil {
		return outcome{}, err
	}
	id := v.r.PathValue("id")
	unlock, err := stores.Sessions.Lock(id)
	if err != nil {
		return outcome{}, err
	}
	defer unlock()
	v.server.mu.Lock()
	gone := v.server.findRoom(v.home, id)
	v.server.rooms = slices.DeleteFunc(v.server.rooms, func(r *room) bool { return r == gone })
	v.server.mu.Unlock()
	return outcome{to: v.link("/sessions")}, stores.Sessions.Delete(id)
}
