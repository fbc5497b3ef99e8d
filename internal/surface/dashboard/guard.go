package dashboard

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/scrypt"

	"hermes/internal/config"
)

const (
	minPassword = 8
	policy      = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	setPassword = "`hermes -p default config set dashboard.basic_auth.password`"
)

func hostname(address string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: address}).Hostname()), ".")
}

// OnLoopback reports whether an address, with or without a port, can only mean this machine.
func OnLoopback(address string) bool {
	ip, _ := netip.ParseAddr(hostname(address))
	return ip.IsLoopback() || hostname(address) == "localhost"
}

// MayListen says why the dashboard must not be served at an address.
func (s *Server) MayListen(address string) error {
	settings, err := s.Settings()
	if err != nil || OnLoopback(address) {
		return err
	}
	if err := s.checkPassword(settings.BasicAuth); err != nil {
		return fmt.Errorf("the dashboard equals a shell, so it is not served at %s: %w. Or keep to 127.0.0.1, and use `ssh -L`", address, err)
	}
	return nil
}

// checkPassword says why nobody can sign in with one.
func (s *Server) checkPassword(auth config.DashboardAuth) error {
	switch {
	case !auth.HasPassword():
		return errors.New("it has no password; set one with " + setPassword)
	case strings.HasPrefix(auth.Password, "${"):
		return errors.New("its password names a variable that is not set; set one with " + setPassword)
	case auth.Password != "" && len(auth.Password) < minPassword:
		return fmt.Errorf("its password has fewer than %d characters; set another with %s", minPassword, setPassword)
	case auth.Password == "":
		if _, err := hashMatches(auth.PasswordHash, ""); err != nil {
			return err
		}
	}
	homes, err := s.homes()
	tried := []string{""}
	for _, home := range homes {
		if cfg, _ := load(home, s.Inherited); cfg != nil && !slices.Contains(tried, cfg.Platforms.APIServer.Key) {
			if tried = append(tried, cfg.Platforms.APIServer.Key); passwordMatches(auth, cfg.Platforms.APIServer.Key) {
				return errors.New("its password is an API_SERVER_KEY, which other programs hold; set another with " + setPassword)
			}
		}
	}
	return err
}

func same(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(x[:], y[:]) == 1
}

func passwordMatches(auth config.DashboardAuth, password string) bool {
	if auth.Password != "" {
		return same(auth.Password, password)
	}
	matches, _ := hashMatches(auth.PasswordHash, password) // checkPassword reports one that is malformed
	return matches
}

// hashMatches reads the Python Hermes's form, scrypt$N$R$P$SALT$KEY.
func hashMatches(hash, password string) (bool, error) {
	var n, r, p int
	var salt64, key64 string
	_, err := fmt.Sscanf(strings.ReplaceAll(hash, "$", " "), "scrypt %d %d %d %s %s", &n, &r, &p, &salt64, &key64)
	salt, saltErr := base64.StdEncoding.DecodeString(salt64)
	key, keyErr := base64.StdEncoding.DecodeString(key64)
	if cmp.Or(err, saltErr, keyErr) == nil && len(key) >= 16 && min(r, p) > 0 && max(r, p) <= 32 && n <= 1<<17 {
		if derived, err := scrypt.Key([]byte(password), salt, n, r, p, len(key)); err == nil {
			return subtle.ConstantTimeCompare(derived, key) == 1, nil
		}
	}
	return false, errors.New("dashboard.basic_auth.password_hash is not of the form scrypt$N$R$P$SALT$KEY; set a password with " + setPassword)
}

// refusal says why a request must not be answered by the listener at an address, or is blank. Any port will do, as
// `ssh -L` may change it. A name must be one of ours, since whoever owns another can point it at this machine.
func refusal(r *http.Request, address string, settings config.Dashboard) string {
	public, _ := url.Parse(settings.PublicURL) // config has checked it
	name, origin := hostname(r.Host), strings.ToLower(r.Header.Get("Origin"))
	_, notIP := netip.ParseAddr(name)
	machine, _ := os.Hostname()
	known := OnLoopback(r.Host) || name == hostname(public.Host) ||
		!OnLoopback(address) && (notIP == nil || name == hostname(address) || name == strings.ToLower(machine))
	proxied := r.Header.Get("Forwarded")+r.Header.Get("X-Forwarded-For")+r.Header.Get("X-Forwarded-Host") != ""
	_, originHost, _ := strings.Cut(origin, "://")
	ours := originHost == strings.ToLower(r.Host)
	if originHost != "" && strings.EqualFold(originHost, public.Host) {
		ours = strings.HasPrefix(origin, public.Scheme+":")
	}
	switch site := r.Header.Get("Sec-Fetch-Site"); {
	case name == "" || !known:
		return "The dashboard is not served under this name. Behind a proxy, set dashboard.public_url to the address that you use."
	case (!OnLoopback(address) || !OnLoopback(r.Host) || proxied) && !settings.BasicAuth.HasPassword():
		return "Beyond its own machine, the dashboard needs a password. Set one with " + setPassword + "."
	case origin != "" && !ours:
		return "This request came from another site. Behind a proxy, set dashboard.public_url to the address that you use."
	case site != "" && site != "same-origin" && site != "none" && (r.Method != http.MethodGet || r.Header.Get("Sec-Fetch-Dest") != "document"):
		return "This request came from another site."
	}
	return ""
}

func (s *Server) guard(address string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY", "Referrer-Policy": "same-origin",
			"Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Resource-Policy": "same-origin", "Cache-Control": "no-store",
		} {
			w.Header().Set(name, value)
		}
		settings, _ := s.Settings() // Listen has read them
		if why := refusal(r, address, settings); why != "" {
			http.Error(w, why, http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
