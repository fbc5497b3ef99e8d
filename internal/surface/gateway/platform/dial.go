package platform

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/gorilla/websocket"

	"hermes/internal/config"
)

// Dial opens a WebSocket through the platform's proxy. Its errors leave out the address, which may hold a ticket.
func Dial(ctx context.Context, cfg *config.Config, settings config.Platform, address string) (*websocket.Conn, error) {
	target, err := url.Parse(strings.Replace(address, "ws", "http", 1))
	if err != nil || !strings.HasPrefix(address, "ws") {
		return nil, errors.New("the service gave no WebSocket address")
	}
	proxy, err := Proxy(cfg, settings)(&http.Request{URL: target})
	if err != nil {
		return nil, err
	}
	dialer := websocket.Dialer{Proxy: http.ProxyURL(proxy)}
	switch { // the library knows http and socks5 alone
	case proxy == nil:
	case proxy.Scheme == "socks5h":
		proxy.Scheme = "socks5"
	case proxy.Scheme == "https":
		if proxy.Scheme, dialer.NetDialContext = "http", new(tls.Dialer).DialContext; proxy.Port() == "" {
			proxy.Host += ":443"
		}
	}
	socket, response, err := dialer.DialContext(ctx, address, nil)
	if response != nil {
		response.Body.Close()
	}
	switch {
	case err != nil && response != nil:
		return nil, fmt.Errorf("connect to %s: %s", target.Host, response.Status)
	case err != nil:
		return nil, fmt.Errorf("connect to %s: %w", target.Host, err)
	}
	return socket, nil
}
