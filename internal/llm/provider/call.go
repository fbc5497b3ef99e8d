package provider

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"hermes/internal/config"
)

const (
	callTimeout = 5 * time.Minute
	maxReply    = 64 << 20
)

// Call makes one request to a service that the user has set up, and returns the body of its success.
// It follows no redirect, which would take the key along.
func Call(cfg *config.Config, proxySetting string, request *http.Request) ([]byte, error) {
	proxy, err := Proxy(cfg, proxySetting, request.URL)
	if err != nil {
		return nil, err
	}
	client := http.Client{
		Transport: &http.Transport{Proxy: http.ProxyURL(proxy), DisableKeepAlives: true}, Timeout: callTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // without the address, which may hold a credential
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	switch {
	case response.StatusCode/100 != 2:
		return nil, fmt.Errorf("%s answered %d: %.300s", request.URL.Host, response.StatusCode, strings.Join(strings.Fields(string(body[:min(len(body), 2000)])), " "))
	case len(body) > maxReply:
		return nil, fmt.Errorf("%s sent over %d MB", request.URL.Host, maxReply>>20)
	}
	return body, err
}

// Download sends a request that carries no key, through the profile's proxy and after any redirects, and returns up to limit bytes.
func Download(cfg *config.Config, request *http.Request, limit int64) ([]byte, error) {
	transport := &http.Transport{Proxy: func(r *http.Request) (*url.URL, error) { return Proxy(cfg, "", r.URL) }, DisableKeepAlives: true, ResponseHeaderTimeout: time.Minute}
	response, err := (&http.Client{Transport: transport, Timeout: 30 * time.Minute}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", request.URL.Host, response.Status)
	}
	return io.ReadAll(http.MaxBytesReader(nil, response.Body, limit))
}
