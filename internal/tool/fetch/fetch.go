// Package fetch is the one way that a tool reaches an address which a model, a page or a user has named.
package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"syscall"
	"time"

	"hermes/internal/config"
	"hermes/internal/guard/address"
	"hermes/internal/guard/secret"
	"hermes/internal/llm/provider"
	"hermes/internal/turn"
)

// The limits on one fetch.
const (
	MaxBytes     = 20 << 20
	timeout      = time.Minute
	maxRedirects = 10
)

// Guard holds fetches to a profile's rules.
type Guard struct {
	policy address.Policy
	cfg    *config.Config
}

// GuardFor returns the guard of a caller. The private network is never a member's.
func GuardFor(cfg *config.Config, caller turn.Caller) (Guard, error) {
	blocked, err := cfg.BlockedSites()
	return Guard{address.Policy{
		AllowPrivate: cfg.Security.AllowPrivateURLs && caller.Role == turn.Admin, Public: cfg.Security.PublicPrefixes(), Blocked: blocked,
	}, cfg}, err
}

// Fingerprint differs between guards that would let different requests through.
func (g Guard) Fingerprint() string { return fmt.Sprint(g.policy, g.cfg.Web.Proxy) }

// Check judges all of an address that can be judged without looking its name up.
func (g Guard) Check(target *url.URL) error {
	if target.Scheme != "http" && target.Scheme != "https" || target.Hostname() == "" {
		return fmt.Errorf("%w: only http and https addresses are fetched", address.ErrRefused)
	}
	text := target.String()
	unescaped, _ := url.QueryUnescape(text) // blank if it cannot be
	for _, value := range g.cfg.Secrets() {
		if strings.Contains(text, value) || strings.Contains(unescaped, value) {
			return fmt.Errorf("%w: the address holds one of this profile's secrets", address.ErrRefused)
		}
	}
	return g.policy.Host(target.Hostname())
}

// CheckResolved is Check for a connection that something else makes, so that only the name's addresses can be judged.
func (g Guard) CheckResolved(ctx context.Context, target *url.URL) error {
	if err := g.Check(target); err != nil {
		return err
	}
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", target.Hostname())
	if err != nil {
		return fmt.Errorf("%w: %s cannot be looked up here, so its address cannot be checked: %w", address.ErrRefused, target.Hostname(), err)
	}
	for _, ip := range addresses {
		err = errors.Join(err, g.policy.IP(ip))
	}
	return err
}

// Dial connects, if the address that the name then has is allowed.
func (g Guard) Dial(ctx context.Context, network, hostAndPort string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: 15 * time.Second, Control: func(_, dialled string, _ syscall.RawConn) error {
		at, err := netip.ParseAddrPort(dialled)
		if err != nil {
			return err
		}
		return g.policy.IP(at.Addr())
	}}
	return dialer.DialContext(ctx, network, hostAndPort)
}

// Proxy returns the proxy for target, or nil. That is the user's own, so it is not judged, and the target is instead.
func (g Guard) Proxy(ctx context.Context, target *url.URL) (*url.URL, error) {
	proxy, err := provider.Proxy(g.cfg, g.cfg.Web.Proxy, target)
	if err == nil && proxy != nil {
		err = g.CheckResolved(ctx, target)
	}
	return proxy, err
}

// RoundTrip implements http.RoundTripper, so each redirect passes here too.
func (g Guard) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := g.Check(request.URL); err != nil {
		return nil, err
	}
	proxy, err := g.Proxy(request.Context(), request.URL)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{DialContext: g.Dial, DisableKeepAlives: true, ForceAttemptHTTP2: true}
	if proxy != nil {
		transport.DialContext, transport.Proxy = nil, http.ProxyURL(proxy)
	}
	return transport.RoundTrip(request)
}

// Page is what an address gave.
type Page struct {
	URL         *url.URL // after redirects
	ContentType string
	Body        []byte
}

// Parse reads an address as people write them.
func Parse(text string) (*url.URL, error) {
	if text = strings.TrimSpace(text); !strings.Contains(text, "://") && !strings.HasPrefix(text, "data:") && !strings.HasPrefix(text, "file:") {
		text = "https://" + text
	}
	if strings.Contains(text, secret.Placeholder) {
		return nil, errors.New("the address holds the placeholder of a hidden secret")
	}
	return url.Parse(text)
}

// Get fetches an address.
func (g Guard) Get(ctx context.Context, target *url.URL) (Page, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it took over %s", timeout))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return Page{}, err
	}
	request.Header.Set("User-Agent", "Mozilla/5.0 (compatible; hermes)")
	client := http.Client{Transport: g, CheckRedirect: func(_ *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects {
			return fmt.Errorf("it redirects more than %d times", maxRedirects)
		}
		return nil
	}}
	response, err := client.Do(request)
	if err != nil {
		return Page{}, errors.Unwrap(err) // without the address, which the caller has
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return Page{}, fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	page := Page{URL: response.Request.URL, ContentType: response.Header.Get("Content-Type")}
	if response.ContentLength <= MaxBytes {
		page.Body, err = io.ReadAll(io.LimitReader(response.Body, MaxBytes+1))
	}
	if max(response.ContentLength, int64(len(page.Body))) > MaxBytes {
		return Page{}, fmt.Errorf("it is over the limit of %d MB; download it with the terminal", MaxBytes>>20)
	}
	return page, err
}

// Blocks reports whether an address is on the blocklist, for results that are only listed.
func (g Guard) Blocks(target *url.URL) bool {
	return address.Policy{AllowPrivate: true, Blocked: g.policy.Blocked}.Host(target.Hostname()) != nil
}
