package config

import (
	"net/url"
	"strings"
)

// Dashboard is the web face. There is one for all profiles, so only the default profile's settings count.
type Dashboard struct {
	Enabled   bool          `yaml:"enabled"` // the gateway serves it
	Host      string        `yaml:"host"`
	Port      int           `yaml:"port" min:"1" max:"65535"`
	PublicURL string        `yaml:"public_url" env:"HERMES_DASHBOARD_PUBLIC_URL"`
	BasicAuth DashboardAuth `yaml:"basic_auth"`
}

// DashboardAuth is how to sign in without a link.
type DashboardAuth struct {
	Username     string  `yaml:"username" env:"HERMES_DASHBOARD_BASIC_AUTH_USERNAME"`
	Password     string  `yaml:"password" env:"HERMES_DASHBOARD_BASIC_AUTH_PASSWORD"`
	PasswordHash string  `yaml:"password_hash" env:"HERMES_DASHBOARD_BASIC_AUTH_PASSWORD_HASH"`
	SessionTTL   Seconds `yaml:"session_ttl_seconds" min:"60" max:"31536000" env:"HERMES_DASHBOARD_BASIC_AUTH_TTL_SECONDS"`
}

// HasPassword reports whether there is one, in either form.
func (a DashboardAuth) HasPassword() bool { return a.Password != "" || a.PasswordHash != "" }

func defaultDashboard() Dashboard {
	return Dashboard{Host: "127.0.0.1", Port: 9119, BasicAuth: DashboardAuth{SessionTTL: 7 * 24 * 3600}}
}

func (l *loader) checkDashboard() {
	if n := l.file.at("dashboard"); n != nil && l.Home.Dir != l.Home.Root && l.Dashboard != defaultDashboard() {
		l.note([]string{"dashboard"}, n, "has no effect here: the dashboard is every profile's, and takes the settings of the default one")
	}
	if l.Dashboard.PublicURL == "" {
		return
	}
	if u, err := url.Parse(l.Dashboard.PublicURL); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || strings.Trim(u.Path, "/") != "" {
		path := split("dashboard.public_url")
		l.fault(path, l.file.at(path...), "must be an address with no path, such as https://hermes.example.org")
	}
}
