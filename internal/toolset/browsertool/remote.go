package browsertool

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gorilla/websocket"

	"hermes/internal/config"
	"hermes/internal/llm/provider"
	"hermes/internal/tool/cdp"
)

func hasBrowserbase(cfg *config.Config) bool { return cfg.Var("BROWSERBASE_API_KEY") != "" }

// proxy is for the addresses that the user has configured, which the guard does not judge.
func (b *browser) proxy(r *http.Request) (*url.URL, error) {
	return provider.Proxy(b.cfg, b.cfg.Web.Proxy, r.URL)
}

// request leaves the address out of its errors, as it may hold a key.
func (b *browser) request(ctx context.Context, method, address string, header http.Header, body, result any) error {
	var data []byte
	if body != nil {
		data, _ = json.Marshal(body) // it is only strings
	}
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(data))
	if err != nil {
		return errors.Unwrap(err)
	}
	request.Header = header
	response, err := (&http.Transport{Proxy: b.proxy, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if data, err = io.ReadAll(io.LimitReader(response.Body, 1<<20)); err != nil || response.StatusCode/100 != 2 {
		return cmp.Or(err, fmt.Errorf("it answered %s: %.300s", response.Status, data))
	}
	return json.Unmarshal(data, result)
}

// attach connects to browser.cdp_url, and returns the name of its host.
func (b *browser) attach(ctx context.Context) (host string, err error) {
	given := b.cfg.Browser.CDPURL
	if !strings.Contains(given, "://") {
		given = "http://" + given
	}
	target, err := url.Parse(given)
	if err != nil {
		return "", errors.New("browser.cdp_url is not an address such as http://127.0.0.1:9222")
	}
	if strings.HasPrefix(target.Scheme, "http") || target.Scheme == "ws" && strings.Trim(target.Path, "/") == "" && target.RawQuery == "" {
		var version struct{ WebSocketDebuggerURL string }
		target.Scheme, target.Path = strings.Replace(target.Scheme, "ws", "http", 1), strings.TrimSuffix(strings.TrimSuffix(target.Path, "/json/version"), "/")+"/json/version"
		err = b.request(ctx, http.MethodGet, target.String(), http.Header{}, nil, &version)
		given = version.WebSocketDebuggerURL
	}
	if err == nil {
		err = b.dial(ctx, given, func() {})
	}
	if err != nil {
		return "", fmt.Errorf("the browser at %s (browser.cdp_url) cannot be reached: %w", target.Host, err)
	}
	return target.Hostname(), nil
}

func (b *browser) dial(ctx context.Context, address string, release func()) error {
	socket, response, err := (&websocket.Dialer{Proxy: b.proxy}).DialContext(ctx, address, nil)
	if response != nil {
		response.Body.Close()
	}
	if err != nil {
		release()
		return err
	}
	b.conn, b.release = cdp.OverSocket(socket, b.hear), func() { release(); socket.Close() }
	return nil
}

// rent opens a session at Browserbase. Should we be killed, that ends with the connection.
func (b *browser) rent(ctx context.Context) error {
	type body struct {
		Project string `json:"projectId,omitempty"`
		Status  string `json:"status,omitempty"`
	}
	var session struct{ ID, ConnectURL string }
	sessions, project := strings.TrimSuffix(cmp.Or(b.cfg.Var("BROWSERBASE_BASE_URL"), "https://api.browserbase.com"), "/")+"/v1/sessions", b.cfg.Var("BROWSERBASE_PROJECT_ID")
	header := http.Header{"X-Bb-Api-Key": {b.cfg.Var("BROWSERBASE_API_KEY")}, "Content-Type": {"application/json"}}
	err := b.request(ctx, http.MethodPost, sessions, header, body{Project: project}, &session)
	if err == nil {
		err = b.dial(ctx, session.ConnectURL, func() {
			ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
			defer cancel()
			_ = b.request(ctx, http.MethodPost, sessions+"/"+url.PathEscape(session.ID), header, body{project, "REQUEST_RELEASE"}, &struct{}{}) // hanging up ends it too
		})
	}
	if err != nil {
		return fmt.Errorf("no session at Browserbase: %w", err)
	}
	return nil
}
