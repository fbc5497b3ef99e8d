package provider

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"hermes/internal/config"
	"hermes/internal/llm"
)

// Proxy returns the proxy for address: the endpoint's own setting, else what the variables say.
func Proxy(cfg *config.Config, setting string, address *url.URL) (*url.URL, error) {
	variable := func(name string) string {
		lower := strings.ToLower(name)
		return cmp.Or(cfg.Dotenv[name], cfg.Dotenv[lower], cfg.Var(name), cfg.Var(lower))
	}
	name := "the proxy setting"
	switch normal(setting) {
	case "direct", "none", "off", "false":
		return nil, nil
	case "":
		if name = strings.ToUpper(address.Scheme) + "_PROXY"; variable(name) == "" {
			name = "ALL_PROXY"
		}
		if setting = variable(name); setting == "" {
			return nil, nil
		}
		// httpproxy takes a bad address for none, so it is asked only whether the host is exempt.
		rules := httpproxy.Config{HTTPProxy: "proxy", HTTPSProxy: "proxy", NoProxy: variable("NO_PROXY")}
		if through, err := rules.ProxyFunc()(address); through == nil {
			return nil, err
		}
	}
	if setting = strings.TrimSpace(setting); !strings.Contains(setting, "://") {
		setting = "http://" + setting
	}
	through, err := url.Parse(strings.Replace(setting, "socks://", "socks5://", 1))
	if err != nil || through.Host == "" || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, through.Scheme) {
		return nil, fmt.Errorf("%s is not an address like http://HOST:PORT or socks5://HOST:PORT", name)
	}
	return through, nil
}

func timeouts(cfg *config.Config, own config.CustomProvider, address *url.URL) (llm.Timeouts, error) {
	var failures []error
	seconds := func(name string) time.Duration {
		value := strings.TrimSpace(cfg.Var(name))
		if value == "" {
			return 0
		}
		limit, err := time.ParseDuration(strings.TrimSuffix(value, "s") + "s")
		if err != nil || limit <= 0 {
			failures = append(failures, fmt.Errorf("%s is %q; it must be a number of seconds above 0", name, value))
		}
		return limit
	}
	stale := cmp.Or(own.StaleTimeout.Duration(), seconds("HERMES_STREAM_STALE_TIMEOUT"))
	limits := llm.Timeouts{
		Request:    cmp.Or(own.RequestTimeout.Duration(), seconds("HERMES_API_TIMEOUT"), 30*time.Minute),
		FirstToken: stale, Stale: stale, Read: seconds("HERMES_STREAM_READ_TIMEOUT"),
	}
	if !local(address.Hostname()) {
		limits.FirstToken = cmp.Or(stale, 10*time.Minute)
		limits.Stale = cmp.Or(stale, max(limits.Read, 3*time.Minute))
		limits.Read = cmp.Or(limits.Read, max(stale, 2*time.Minute))
	}
	return limits, errors.Join(failures...)
}

// local reports whether host is likely the user's own hardware, which may be very slow.
func local(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback() || ip.IsPrivate() || ip.IsUnspecified() || netip.MustParsePrefix("100.64.0.0/10").Contains(ip)
	}
	dot := strings.LastIndexByte(host, '.')
	return dot < 0 || slices.Contains([]string{".local", ".localhost", ".lan", ".internal"}, host[dot:])
}
