package dashboard

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/a-h/templ"

	"hermes/internal/config"
	"hermes/internal/guard/secret"
	"hermes/internal/profile"
	"hermes/internal/store/kanban"
	"hermes/internal/store/session"
	"hermes/internal/store/skills"
)

// desk is one profile's files, for the length of a request.
type desk struct {
	home    config.Home
	stamp   config.Stamp
	cfg     *config.Config // nil if not even .env can be read
	problem error          // why cfg is not what the files say
	masker  *secret.Masker
	stores  *profile.Stores
}

// desk reads the settings again only if their files have changed, or did not load.
func (s *Server) desk(home config.Home) *desk {
	stamp := home.Stamp()
	if last, known := s.desks.Load(home); known && last.(desk).stamp == stamp {
		return new(last.(desk))
	}
	d := desk{home: home, stamp: stamp}
	if d.cfg, d.problem = load(home, s.Env(home)); d.cfg != nil {
		d.masker = secret.New(d.cfg.Secrets())
	}
	if d.problem == nil {
		s.desks.Store(home, d)
	}
	return &d
}

func (d *desk) open() (_ *profile.Stores, err error) {
	if d.stores == nil {
		d.stores, err = profile.OpenStores(d.home, config.Audit{})
	}
	return d.stores, err
}

func (d *desk) close() {
	if d.stores != nil {
		_ = d.stores.Close() // every change has been committed, or reported
		d.stores = nil
	}
}

// mask is for stored text, which another program may have written.
func (d *desk) mask(text string) string { return d.masker.Mask(text) }

// visit is one request.
type visit struct {
	*desk  // of the profile that it is about; nil until it is signed in
	server *Server
	w      http.ResponseWriter
	r      *http.Request
	homes  []config.Home
	zh     bool
	title  string // if not the section's
}

func (s *Server) newVisit(w http.ResponseWriter, r *http.Request) *visit {
	v := &visit{server: s, w: w, r: r}
	cfg, _ := s.own() // Listen has read them
	chosen := v.cookie("hermes_language")
	v.zh = chosen == "zh" || chosen == "" && (cfg.Display.Chinese() || strings.HasPrefix(r.Header.Get("Accept-Language"), "zh"))
	return v
}

// missing marks an error as one of a thing that is not there.
type missing struct{ error }

func (v *visit) serve(handle func(*visit) error) {
	if !v.signedIn() {
		if v.r.Header.Get("HX-Request") != "" || v.r.Method == http.MethodPost {
			http.Error(v.w, v.say("You are signed out. Sign in again in another tab, and then try again here.", "登录已失效。请在另一个标签页重新登录，再回到这里重试。"), http.StatusUnauthorized)
		} else {
			v.turnAway(http.StatusUnauthorized, "")
		}
		return
	}
	err := v.enter()
	defer v.close()
	if err == nil {
		err = handle(v)
	}
	if err == nil {
		return
	}
	status, text := http.StatusInternalServerError, v.mask(err.Error())
	if errors.As(err, new(missing)) || errors.Is(err, session.ErrNotFound) || errors.Is(err, kanban.ErrNotFound) || errors.Is(err, skills.ErrNotFound) {
		status = http.StatusNotFound
	}
	if v.r.Method == http.MethodPost {
		http.Error(v.w, text, http.StatusUnprocessableEntity)
	} else {
		v.render(status, v.layout(v.failurePage(text)))
	}
}

// enter opens the profile that the address names. It is never kept in a cookie, or one tab would act on another's profile.
func (v *visit) enter() (err error) {
	home, name := v.server.first, v.query("profile")
	v.homes, err = v.server.homes()
	if at := slices.IndexFunc(v.homes, func(h config.Home) bool { return h.Profile == cmp.Or(name, home.Profile) }); at >= 0 {
		home = v.homes[at]
	} else if home = rootOf(home); err == nil {
		err = missing{errors.New(v.say("There is no profile %.70q.", "没有名为 %.70q 的配置。", cmp.Or(name, v.server.first.Profile)))}
	}
	if v.desk = v.server.desk(home); err == nil && v.cfg == nil && v.r.URL.Path != "/" { // the overview is of the others too
		return v.problem
	}
	return err
}

// everyDesk visits the profiles side by side.
func (v *visit) everyDesk(homes []config.Home, use func(i int, d *desk)) {
	var all sync.WaitGroup
	causes := make([]any, len(homes))
	for i, home := range homes {
		all.Go(func() {
			defer func() { causes[i] = recover() }()
			d := v.desk
			if home != v.home {
				d = v.server.desk(home)
				defer d.close()
			}
			use(i, d)
		})
	}
	all.Wait()
	for _, cause := range causes {
		if cause != nil {
			panic(cause) // here it ends the request, and not a gateway
		}
	}
}

func (v *visit) query(name string) string { return strings.TrimSpace(v.r.URL.Query().Get(name)) }

func (v *visit) number(name string) int64 {
	n, _ := strconv.ParseInt(v.query(name), 10, 64) // anything else is as good as none
	return max(n, 0)
}

// field returns what was typed, with the line ends that files have.
func (v *visit) field(name string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(v.r.PostFormValue(name), "\r\n", "\n"), "\uFFFD")
}

// link is the address of a page of the same profile. Pairs are names and values; blank ones are left out.
func (v *visit) link(path string, pairs ...string) string {
	return linkIn(v.home.Profile, path, pairs...)
}

func linkIn(profile, path string, pairs ...string) string {
	query := url.Values{"profile": {profile}}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	return path + "?" + query.Encode()
}

// under is the path of one thing in a section, and of what follows it.
func under(section, id string, more ...string) string {
	return strings.Join(append([]string{section, url.PathEscape(id)}, more...), "/")
}

func (v *visit) section() section {
	all := sections()
	return all[max(0, slices.IndexFunc(all, func(s section) bool { return strings.HasPrefix(v.r.URL.Path+"/", s.path+"/") }))]
}

func (v *visit) show(page templ.Component, err error) error {
	if err == nil {
		v.render(http.StatusOK, v.layout(page))
	}
	return err
}

func (v *visit) html(component templ.Component) []byte {
	var out bytes.Buffer
	_ = component.Render(context.WithoutCancel(v.r.Context()), &out) // no template has a step that fails
	return out.Bytes()
}

func (v *visit) render(status int, component templ.Component) {
	v.write(status, "text/html", v.html(component))
}

func (v *visit) write(status int, kind string, body []byte) {
	header, out := v.w.Header(), io.Writer(v.w)
	header.Set("Content-Type", kind+"; charset=utf-8")
	if header.Set("Vary", "Accept-Encoding"); strings.Contains(v.r.Header.Get("Accept-Encoding"), "gzip") {
		header.Set("Content-Encoding", "gzip")
		packer, _ := gzip.NewWriterLevel(v.w, gzip.BestSpeed) // the level is valid
		defer packer.Close()
		out = packer
	}
	v.w.WriteHeader(status)
	_, _ = out.Write(body) // the browser may have left
}

// outcome is what a browser does after a change: go to a page, or put a part in the one that it shows, or else
// load that again and show a notice.
type outcome struct {
	to, notice string
	part       templ.Component
}

func (v *visit) act(limit int64, change func(*visit) (outcome, error)) error {
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, limit)
	err := v.r.ParseForm()
	if err == nil {
		err = v.r.ParseMultipartForm(limit)
	}
	if errors.As(err, new(*http.MaxBytesError)) {
		return errors.New(v.say("That is over the limit of %d MB.", "超过了 %d MB 的上限。", limit>>20))
	} else if err != nil && !errors.Is(err, http.ErrNotMultipart) {
		return err
	}
	done, err := change(v)
	if err != nil {
		return err
	}
	if v.section().path != "/chat" { // turns have their own record
		v.server.note(slog.LevelInfo, "changed", "profile", v.home.Profile, "path", v.r.URL.Path, "key", v.field("key"), "from", v.from())
	}
	if done.part != nil {
		v.render(http.StatusOK, done.part)
		return nil
	} else if done.to != "" {
		v.w.Header().Set("HX-Redirect", done.to)
	}
	v.write(http.StatusOK, "text/plain", []byte(v.mask(done.notice)))
	return nil
}

// heartbeat keeps a proxy from closing a quiet stream, and is how soon a quiet one sees that its browser was signed out.
const heartbeat = 15 * time.Second

// stream sends server-sent events until the browser leaves or is signed out. Next returns what to send now, if
// anything, and a channel that tells when to ask again.
func (v *visit) stream(next func() (event any, again <-chan struct{})) {
	v.w.Header().Set("Content-Type", "text/event-stream")
	v.w.Header().Set("X-Accel-Buffering", "no")
	control := http.NewResponseController(v.w)
	for v.r.Context().Err() == nil && v.signedIn() {
		event, again := next()
		_ = control.SetWriteDeadline(time.Now().Add(time.Minute)) // every connection takes one
		text := []byte("retry: 1000\n\n")
		if event != nil {
			data, _ := json.Marshal(event) // only plain values
			text = fmt.Appendf(text, "data: %s\n\n", data)
		}
		if _, err := v.w.Write(text); err != nil || control.Flush() != nil {
			return
		}
		// Changes are gathered meanwhile, for longer after a large one.
		time.Sleep(min(30*time.Millisecond+time.Duration(len(text))*2*time.Microsecond, time.Second))
		select {
		case <-again:
		case <-time.After(heartbeat):
		case <-v.r.Context().Done():
		}
	}
}
