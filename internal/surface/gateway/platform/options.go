package platform

import (
	"net/http"
	"net/url"
	"time"

	"hermes/internal/config"
	"hermes/internal/llm/provider"
)

// Options is what an adapter is made from.
type Options struct {
	Config   *config.Config
	Commands []Command
}

// New makes an adapter. It checks the settings, and makes no connection.
type New func(Options) (Adapter, error)

// Proxy picks the proxy for each request: the platform's own setting, else what the variables say.
func Proxy(cfg *config.Config, settings config.Platform) func(*http.Request) (*url.URL, error) {
	return func(request *http.Request) (*url.URL, error) { return provider.Proxy(cfg, settings.Proxy, request.URL) }
}

// Client returns a client that goes through the platform's proxy. Deadlines come from contexts.
func Client(cfg *config.Config, settings config.Platform) *http.Client {
	return &http.Client{Transport: &http.Transport{
		Proxy: Proxy(cfg, settings), TLSHandshakeTimeout: 15 * time.Second, IdleConnTimeout: 90 * time.Second, MaxIdleConnsPerHost: 8,
	}}
}
