package dashboard

import (
	"crypto/rand"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"hermes/internal/config"
)

// keyHeader carries the second half of a sign-in. A browser sends a cookie to every port of a host, so to other
// users' servers too. The key is kept where only our own origin can read it, and nothing changes without it.
const keyHeader = "X-Hermes-Key"

// cookieName keeps apart the dashboards that one browser reaches on several ports, as through `ssh -L`.
func (v *visit) cookieName() string { return "hermes" + (&url.URL{Host: v.r.Host}).Port() }

func (v *visit) cookie(name string) string {
	if c, err := v.r.Cookie(name); err == nil {
		return c.Value
	}
	return ""
}

func (v *visit) passName() string { return signInName(v.cookie(v.cookieName()), v.access().BasicAuth) }

func (v *visit) access() config.Dashboard {
	settings, _ := v.server.Settings() // Listen has read them
	return settings
}

func (v *visit) signedIn() bool {
	found, valid := v.server.passes.find(v.passName())
	isKey := func(key string) bool { return same(found.Key, digest(key)) }
	return valid && (v.r.Method != http.MethodPost || slices.ContainsFunc(strings.Fields(v.r.Header.Get(keyHeader)), isKey))
}

func (v *visit) setCookie(token string, seconds int) {
	public, _ := url.Parse(v.access().PublicURL) // config has checked it
	secure := v.r.Header.Get("X-Forwarded-Proto") == "https" || strings.HasPrefix(v.r.Header.Get("Origin"), "https:") ||
		public.Scheme == "https" && strings.EqualFold(public.Host, v.r.Host)
	http.SetCookie(v.w, &http.Cookie{Name: v.cookieName(), Value: token, Path: "/", MaxAge: seconds, HttpOnly: true, Secure: secure, SameSite: http.SameSiteLaxMode})
}

// next is the page to show after signing in, which is always one of ours.
func (v *visit) next() string {
	target, err := url.Parse(v.r.FormValue("next"))
	if err != nil || !slices.ContainsFunc(sections(), func(s section) bool { return s.path != "/" && strings.HasPrefix(target.Path, s.path) }) {
		target = &url.URL{Path: "/"}
		if name := v.r.FormValue("profile"); name != "" {
			target.RawQuery = "profile=" + url.QueryEscape(name)
		}
	}
	return (&url.URL{Path: target.Path, RawQuery: target.RawQuery}).String()
}

func (v *visit) admit(how string) {
	token, key, auth := rand.Text(), rand.Text(), v.access().BasicAuth
	if err := v.server.passes.add(signInName(token, auth), pass{Expires: time.Now().Add(auth.SessionTTL.Duration()), Key: digest(key)}); err != nil {
		v.turnAway(http.StatusInternalServerError, err.Error())
		return
	}
	v.server.note(slog.LevelInfo, "signed in", "by", how, "from", v.from())
	v.setCookie(token, int(auth.SessionTTL))
	http.Redirect(v.w, v.r, v.next()+"#key="+key, http.StatusSeeOther)
}

func (v *visit) from() string { return hostname(v.r.RemoteAddr) }

func (v *visit) turnAway(status int, why string) {
	v.render(status, v.document(v.say("Sign in", "登录"), v.signInPage(why)))
}

// mayTry counts an attempt, and answers it if there have been too many.
func (v *visit) mayTry(now time.Time) bool {
	wait := v.server.attempts.take(v.from(), now)
	if seconds := int(wait.Seconds()) + 1; wait > 0 {
		v.w.Header().Set("Retry-After", strconv.Itoa(seconds))
		v.turnAway(http.StatusTooManyRequests, v.say("Too many attempts. Try again in %d seconds.", "尝试次数过多，请 %d 秒后再试。", seconds))
	}
	return wait == 0
}

// followLink lets a good link through even while guesses are refused, so that nobody can lock the owner out.
func (v *visit) followLink() {
	token := v.r.URL.Query().Get("token")
	found, valid := v.server.passes.find(linkName(token))
	switch {
	case token == "":
		v.turnAway(http.StatusOK, "")
	case valid && (!found.Once || v.server.passes.remove(linkName(token)) == nil):
		v.admit("link")
	case v.mayTry(time.Now()):
		v.server.note(slog.LevelWarn, "a sign-in failed", "by", "link", "from", v.from())
		v.turnAway(http.StatusUnauthorized, v.say("That link is wrong, or has expired.", "该链接无效或已过期。"))
	}
}

func (v *visit) tryPassword() {
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, 16<<10)
	_ = http.NewResponseController(v.w).SetReadDeadline(time.Now().Add(time.Minute)) // every connection takes one
	now, auth := time.Now(), v.access().BasicAuth
	if !v.mayTry(now) {
		return
	}
	named := auth.Username == "" || same(auth.Username, strings.TrimSpace(v.r.PostFormValue("username")))
	if matches := passwordMatches(auth, v.r.PostFormValue("password")); !matches || !named {
		v.server.note(slog.LevelWarn, "a sign-in failed", "by", "password", "from", v.from())
		v.turnAway(http.StatusUnauthorized, v.say("The name or the password is wrong.", "用户名或密码不正确。"))
	} else if err := v.server.checkPassword(auth); err != nil {
		v.turnAway(http.StatusForbidden, v.say("The dashboard cannot be entered this way: %v", "无法用密码登录：%v", err))
	} else {
		v.server.attempts.forgive(v.from(), now)
		v.admit("password")
	}
}

func (v *visit) signOut() (outcome, error) {
	v.setCookie("", -1)
	return outcome{to: "/login"}, v.server.passes.remove(v.passName())
}
