package fetch

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/proxy"
)

// Probe is a host that Serve fails at once, so that a program can be tried for whether it reaches the proxy.
const Probe = "hermes-probe.invalid"

// Serve is an HTTP proxy on loopback until ctx ends, for a program that makes requests of its own. That program
// then looks up no name and dials no other address, so the guard judges what is really dialled. Each request that
// fails is told to failed, and gets no answer.
func (g Guard) Serve(ctx context.Context, failed func(host string, err error)) (address string, _ error) {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	fail := func(_ http.ResponseWriter, r *http.Request, err error) {
		if r.Context().Err() == nil {
			failed(r.URL.Hostname(), err)
		}
		panic(http.ErrAbortHandler)
	}
	quiet := log.New(io.Discard, "", 0)
	plain := &httputil.ReverseProxy{Transport: g, FlushInterval: -1, ErrorHandler: fail, ErrorLog: quiet, Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.RawQuery = r.In.URL.RawQuery // also what net/url cannot parse
	}}
	server := &http.Server{ErrorLog: quiet, ReadHeaderTimeout: time.Minute, BaseContext: func(net.Listener) context.Context { return ctx }}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Hostname() == Probe {
			fail(w, r, http.ErrNotSupported)
		} else if r.Method != http.MethodConnect {
			plain.ServeHTTP(w, r)
			return
		}
		far, err := g.tunnel(r.Context(), &url.URL{Scheme: "https", Host: r.Host})
		if err != nil {
			fail(w, r, err)
		}
		defer far.Close()
		near, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer near.Close()
		defer context.AfterFunc(ctx, func() { far.Close() })()
		// When either side ends, the other is closed, which is all that there is to do about an error.
		go func() { _, _ = io.Copy(far, buffered); far.Close() }()
		_, _ = io.Copy(near, io.MultiReader(strings.NewReader("HTTP/1.1 200 OK\r\n\r\n"), far))
	})
	context.AfterFunc(ctx, func() { server.Close() })
	go func() { _ = server.Serve(socket) }() // ends with ctx
	return socket.Addr().String(), nil
}

// tunnel connects to target's host and port, through the user's proxy if there is one.
func (g Guard) tunnel(ctx context.Context, target *url.URL) (net.Conn, error) {
	if err := g.Check(target); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	switch through, err := g.Proxy(ctx, target); {
	case err != nil:
		return nil, err
	case through == nil:
		return g.Dial(ctx, "tcp", target.Host)
	case strings.HasPrefix(through.Scheme, "socks"):
		socks, err := proxy.FromURL(through, proxy.Direct)
		if err != nil {
			return nil, err
		}
		return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", target.Host)
	default:
		return connect(ctx, through, target.Host)
	}
}

// afterReply is a connection whose first bytes may have been read along with a proxy's reply.
type afterReply struct {
	net.Conn
	rest io.Reader
}

func (c afterReply) Read(into []byte) (int, error) { return c.rest.Read(into) }

func connect(ctx context.Context, through *url.URL, hostAndPort string) (net.Conn, error) {
	dial := new(net.Dialer).DialContext
	if through.Scheme == "https" {
		dial = new(tls.Dialer).DialContext
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(through.Hostname(), cmp.Or(through.Port(), through.Scheme)))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: hostAndPort}, Host: hostAndPort, Header: http.Header{}}
	if password, _ := through.User.Password(); through.User != nil {
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(through.User.Username()+":"+password)))
	}
	var response *http.Response
	reader := bufio.NewReader(conn)
	if err = request.Write(conn); err == nil {
		response, err = http.ReadResponse(reader, request) //nolint:bodyclose // its body is the tunnel
	}
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the proxy answered %s", response.Status)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return afterReply{conn, reader}, nil
}
