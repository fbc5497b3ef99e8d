package cli

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"hermes/internal/config"
	"hermes/internal/toolset/mcptool"
)

// loginMCP takes the browser's return on a loopback port, or pasted, since the browser is often on another machine.
func (a *app) loginMCP(ctx context.Context, cfg *config.Config, name string) error {
	server := cfg.MCPServers[name]
	if server.URL == "" || server.Auth != "oauth" {
		return fmt.Errorf("%s does not use OAuth; for a server with a url, run `hermes config set mcp_servers.%[1]s.auth oauth`", name)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(server.OAuth.RedirectPort))
	if err != nil {
		return fmt.Errorf("oauth.redirect_port: %w", err)
	}
	returns := make(chan url.Values, 8)
	offer := func(query url.Values) {
		select {
		case returns <- query:
		default:
		}
	}
	callback := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "You can close this page and go back to the terminal.")
		if r.URL.Path == "/callback" {
			offer(r.URL.Query())
		}
	})}
	go func() { _ = callback.Serve(listener) }() // until it is closed
	defer callback.Close()
	go func() {
		for {
			line, err := a.readLine(ctx)
			if err != nil {
				return
			} else if pasted, err := url.Parse(strings.TrimSpace(line)); err == nil {
				offer(pasted.Query())
			}
		}
	}()
	tools, err := mcptool.Login(ctx, cfg, name, "http://"+listener.Addr().String()+"/callback", func(ctx context.Context, address string) (url.Values, error) {
		asked, err := url.Parse(address)
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(a.stderr, "Open this in a browser:\n\n  %s\n\nIf that is on another machine, it ends at a page that does not load. Paste that page's address here.\n", visible(address))
		for {
			select {
			case query := <-returns:
				if query.Get("state") == asked.Query().Get("state") {
					return query, nil
				}
				fmt.Fprintln(a.stderr, "That is not the answer to this login; still waiting.")
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
	})
	if err == nil {
		fmt.Fprintf(a.stdout, "Logged in to %s: %s.\n", plain(name), tools.Summary())
	}
	return err
}
