package llm

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

const maxErrorBody = 64 << 10

// Client talks to one endpoint over kept-alive connections. It is safe for concurrent use.
type Client struct {
	endpoint Endpoint
	wire     Wire
	http     http.Client
	broken   error // why no request can be made
}

// NewClient returns a client that connects on first use.
func NewClient(endpoint Endpoint, wire Wire) *Client {
	transport := &http.Transport{
		Proxy:               http.ProxyURL(endpoint.Proxy),
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSHandshakeTimeout: 30 * time.Second,
		IdleConnTimeout:     5 * time.Minute,
		MaxIdleConnsPerHost: 64,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: time.Minute}, // finds a dead connection
		DisableCompression:  true,                                            // compressing relays hold a stream back
		WriteBufferSize:     32 << 10,
	}
	c := &Client{endpoint: endpoint, wire: wire, http: http.Client{Transport: transport, CheckRedirect: stayAtOrigin}}
	if endpoint.CAFile != "" && (strings.HasPrefix(endpoint.BaseURL, "https:") || endpoint.Proxy != nil && endpoint.Proxy.Scheme == "https") {
		transport.TLSClientConfig, c.broken = trust(endpoint.CAFile)
	}
	return c
}

func trust(path string) (*tls.Config, error) {
	bundle, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read SSL_CERT_FILE: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(bundle) {
		return nil, fmt.Errorf("SSL_CERT_FILE: %s holds no PEM certificate", path)
	}
	return &tls.Config{RootCAs: roots}, nil
}

// stayAtOrigin keeps the key and the conversation from any server but the configured one.
func stayAtOrigin(next *http.Request, via []*http.Request) error {
	first := via[0]
	if next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host || next.Method != first.Method || len(via) > 5 {
		return http.ErrUseLastResponse
	}
	return nil
}

// Close closes the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Send posts one rendered request and reads the reply into draft.
// It returns the context's error if that ended, and otherwise an *Error.
func (c *Client) Send(ctx context.Context, body []byte, draft *Draft) error {
	attempt, watch := newWatch(ctx, c.endpoint.Timeouts)
	defer watch.stop()
	err := c.send(attempt, watch, body, draft)
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var failure *Error
	if !errors.As(context.Cause(attempt), &failure) && !errors.As(err, &failure) {
		failure = c.diagnose(err)
	}
	failure.Endpoint = c.endpoint.String()
	return failure
}

func (c *Client) send(ctx context.Context, watch *watch, body []byte, draft *Draft) error {
	if c.broken != nil {
		return &Error{Class: Unreachable, Words: c.broken.Error(), Cause: c.broken, Remedy: "Point it at a PEM bundle, or unset it"}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.endpoint.BaseURL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "hermes-go")
	// Not sent, but it lets net/http redial at once when a kept-alive connection proves closed.
	request.Header["Idempotency-Key"] = nil
	request.URL.Path = strings.TrimSuffix(request.URL.Path, "/") + c.wire.Address(c.endpoint, request.Header)
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	if response.StatusCode == http.StatusOK {
		err = c.read(response.Body, watch, draft)
		var inStream ServerError
		if errors.As(err, &inStream) {
			return classify(c.endpoint, http.StatusOK, nil, inStream)
		}
		return err
	}
	if target, err := response.Location(); err == nil && response.StatusCode/100 == 3 {
		return &Error{
			Class: Unreachable, Status: response.StatusCode,
			Words:  quote(c.endpoint, "it redirects to "+Endpoint{BaseURL: target.String()}.PublicURL()),
			Remedy: "The key and the conversation go only where you sent them; if you trust that address, make it the base_url",
		}
	}
	watch.closeIn(5 * time.Second)
	words, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody)) // the status stands even if its words break off
	return classify(c.endpoint, response.StatusCode, response.Header, words)
}

// Get reads a small document from path on the endpoint's server.
func (c *Client) Get(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.endpoint.BaseURL, nil)
	if err != nil {
		return nil, err
	}
	c.wire.Address(c.endpoint, request.Header)
	request.URL.Path = path
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.diagnose(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, MaxReply))
	if response.StatusCode != http.StatusOK {
		return nil, classify(c.endpoint, response.StatusCode, response.Header, body)
	}
	return body, err
}

// diagnose explains a failure below HTTP.
func (c *Client) diagnose(err error) *Error {
	var withURL *url.Error
	if errors.As(err, &withURL) {
		err = withURL.Err // the URL may hold a credential
	}
	e := &Error{Class: Network, Endpoint: c.endpoint.String(), Words: quote(c.endpoint, err.Error()), Cause: err}
	var (
		dns         *net.DNSError
		authority   x509.UnknownAuthorityError
		noRoots     x509.SystemRootsError
		certificate *tls.CertificateVerificationError
	)
	switch {
	case errors.As(err, &dns):
		e.Remedy = "The name " + dns.Name + " did not resolve: check its spelling and that /etc/resolv.conf names a working server, or set HTTPS_PROXY"
		if dns.IsNotFound {
			e.Class = Unreachable
		}
	case errors.As(err, &authority), errors.As(err, &noRoots):
		e.Class, e.Remedy = Unreachable, "This machine lacks the CA roots for it: install ca-certificates, or set SSL_CERT_FILE to a PEM bundle"
	case errors.As(err, &certificate):
		e.Class, e.Remedy = Unreachable, "Check the host name in base_url, the server's certificate and this machine's clock"
	case errors.Is(err, http.ErrSchemeMismatch):
		e.Class, e.Remedy = Unreachable, "Start base_url with http://"
	case c.endpoint.Proxy != nil:
		e.Remedy = "Check the server and the proxy " + c.endpoint.Proxy.Host + " (the proxy setting, HTTPS_PROXY, NO_PROXY)"
	default:
		e.Remedy = "Check that the server is running and that base_url is right"
	}
	return e
}
