package mcptool

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hermes/internal/config"
	"hermes/internal/llm/provider"
)

// refusal is a server's no to our credentials, which no other way of connecting would change.
type refusal struct{ error }

func proxyFor(cfg *config.Config, settings config.MCPServer) (*url.URL, error) {
	address, err := url.Parse(settings.URL)
	if err != nil || settings.URL == "" {
		return nil, err
	}
	return provider.Proxy(cfg, "", address)
}

func (s *Server) network() (*http.Transport, error) {
	verify, authorities := s.settings.Certificates()
	expand := func(name string) string { return config.ExpandHome(s.cfg.Inherited, name) }
	settings := &tls.Config{InsecureSkipVerify: !verify}
	if authorities != "" {
		pem, err := os.ReadFile(expand(authorities))
		if settings.RootCAs = x509.NewCertPool(); !settings.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ssl_verify must be true, false or a PEM file: %w", cmp.Or(err, errors.New("it holds no certificate")))
		}
	}
	if cert := s.settings.ClientCert; cert != "" {
		pair, err := tls.LoadX509KeyPair(expand(cert), expand(cmp.Or(s.settings.ClientKey, cert)))
		if err != nil {
			return nil, fmt.Errorf("client_cert and client_key: %w", err)
		}
		settings.Certificates = []tls.Certificate{pair}
	}
	return &http.Transport{
		Proxy:           func(r *http.Request) (*url.URL, error) { return provider.Proxy(s.cfg, "", r.URL) },
		TLSClientConfig: settings, ForceAttemptHTTP2: true, IdleConnTimeout: 90 * time.Second,
	}, nil
}

// dial returns the ways to reach the server's address: Streamable HTTP, then the older SSE.
func (s *Server) dial() (attempts []attempt, release func(), _ error) {
	address, err := url.Parse(s.settings.URL)
	if err != nil || address.Host == "" {
		return nil, nil, errors.New("its url is not an address; if it has a ${NAME}, add that to .env")
	}
	network, err := s.network()
	if err != nil {
		return nil, nil, err
	}
	client := &http.Client{Transport: &signer{s, address, network}}
	streamable := func() (mcp.Transport, error) {
		return &mcp.StreamableClientTransport{Endpoint: s.settings.URL, HTTPClient: client}, nil
	}
	if s.settings.Transport != "sse" {
		attempts = []attempt{{handshake, streamable}, {"", streamable}}
	}
	if s.settings.Transport != "http" {
		attempts = append(attempts, attempt{handshake, func() (mcp.Transport, error) {
			return &mcp.SSEClientTransport{Endpoint: s.settings.URL, HTTPClient: client}, nil
		}})
	}
	return attempts, network.CloseIdleConnections, nil
}

// signer adds the server's credentials to requests, which go nowhere but to its own origin.
type signer struct {
	*Server
	origin  *url.URL
	network *http.Transport
}

func (s *signer) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != s.origin.Scheme || request.URL.Host != s.origin.Host {
		return nil, refusal{fmt.Errorf("it points to %s://%s, which does not get its credentials; if that is right, put it in its url", request.URL.Scheme, request.URL.Host)}
	}
	response, token, err := s.send(request, "")
	if err != nil || response.StatusCode != http.StatusUnauthorized && response.StatusCode != http.StatusForbidden {
		return response, err
	}
	if request.Method == http.MethodGet && request.Header.Get("Mcp-Protocol-Version") != "" && response.StatusCode == http.StatusForbidden {
		return response, nil // the stream of notifications is optional
	}
	response.Body.Close()
	if s.settings.Auth != "oauth" {
		return nil, refusal{fmt.Errorf("it answered %s; check its headers, or set auth: oauth and run `hermes mcp login %s`", response.Status, s.name)}
	}
	if s.login != nil {
		if err := s.login.Authorize(request.Context(), request, response); err != nil {
			return nil, refusal{err}
		}
		token = ""
	} else if token == "" || response.StatusCode == http.StatusForbidden {
		return nil, s.needsLogin(response)
	}
	if request = request.Clone(request.Context()); request.GetBody != nil {
		if request.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	response, _, err = s.send(request, token)
	if err == nil && (response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden) {
		response.Body.Close()
		return nil, s.needsLogin(response)
	}
	return response, err
}

// send returns the token that it sent, which is another than the rejected one if that can be refreshed.
func (s *signer) send(request *http.Request, rejected string) (_ *http.Response, token string, err error) {
	request = request.Clone(request.Context())
	for name, value := range s.settings.Headers {
		request.Header.Set(name, value)
	}
	if s.settings.Auth == "oauth" {
		if token, err = s.token(request.Context(), s.network, rejected); err != nil {
			return nil, "", err
		} else if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
	}
	response, err := s.network.RoundTrip(request)
	return response, token, err
}
