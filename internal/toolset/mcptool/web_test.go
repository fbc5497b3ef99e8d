package mcptool

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hermes/internal/config"
)

func handler() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	server.AddTool(&mcp.Tool{Name: "one", InputSchema: json.RawMessage(`{"type":"object"}`)}, nil)
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
}

func load(t *testing.T, home config.Home, entry string) (*config.Config, error) {
	t.Helper()
	if err := os.WriteFile(home.ConfigPath(), []byte("mcp_servers:\n  s: {"+entry+"}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Load(home, config.Env{})
}

// try returns what came of loading an entry and connecting to it.
func try(t *testing.T, home config.Home, entry, want string) {
	t.Helper()
	cfg, err := load(t, home, entry)
	got := fmt.Sprint(err)
	if err == nil {
		if state := Try(t.Context(), cfg, "s")[0]; state.Err != nil {
			got = state.Err.Error()
		} else {
			got = state.Offer.Summary()
		}
	}
	if !strings.Contains(got, want) {
		t.Errorf("%s: got %q, want %q", entry, got, want)
	}
}

func newHome(t *testing.T) config.Home {
	dir := t.TempDir()
	return config.Home{Root: dir, Dir: dir}
}

func TestHeadersCertificatesAndFilters(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect left the origin") }))
	defer elsewhere.Close()
	inner := handler()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") != "k" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if r.URL.Path == "/moved" {
			http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
		} else {
			inner.ServeHTTP(w, r)
		}
	}))
	defer server.Close()
	home := newHome(t)
	if err := os.WriteFile(home.Path("ca.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	works := "headers: {X-Key: k}, ssl_verify: " + home.Path("ca.pem") + ", url: " + server.URL
	for entry, want := range map[string]string{
		works:                                   "1 tool",
		works + "/moved":                        "MCP server s",
		works + ", tools: {include: []}":        "0 tools, and 1 filtered",
		works + ", tools: {exclude: mcp_s_one}": "0 tools, and 1 filtered",
		works + ", tools: {exlude: [one]}":      "did you mean",
		works + ", exclude: [one]":              "indent it under tools",
		works + ", tools: {exclude: ONE}":       "0 tools, and 1 filtered",
		works + ", allowedTools: [two]":         "write tools: {include",
		works + ", disabled_tools: [one]":       "write tools: {exclude",
		works + ", disabled: true":              "write enabled: false",
		works + ", disabled: false":             "1 tool",
		works + ", command: x":                  "keep one of them",
		"url: " + server.URL:                    "certificate",
		"ssl_verify: false, url: " + server.URL: "401 Unauthorized; check its headers",
		"url: example":                          "must start with http",
	} {
		try(t, home, entry, want)
	}
}

func TestATokenIsRefreshedOnceAndStaysWithItsServer(t *testing.T) {
	var refreshes atomic.Int32
	inner := handler()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/token" && r.FormValue("refresh_token") == "first" {
			refreshes.Add(1)
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"access_token":"fresh","refresh_token":"second","expires_in":3600}`)
		} else if r.Header.Get("Authorization") != "Bearer fresh" {
			w.WriteHeader(http.StatusUnauthorized)
		} else {
			inner.ServeHTTP(w, r)
		}
	}))
	defer server.Close()
	home, entry := newHome(t), "auth: oauth, url: "+server.URL
	try(t, home, entry, "hermes mcp login s")
	cfg, _ := load(t, home, entry)
	if _, err := New(cfg, "s").amend(func(g *grant) error {
		g.AccessToken, g.RefreshToken, g.TokenURL = "revoked", "first", server.URL+"/token"
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	try(t, home, entry, "1 tool")
	try(t, home, entry, "1 tool")
	try(t, home, entry+"/another", "hermes mcp login s")
	if info, err := os.Stat(grantPath(home, "s")); err != nil || info.Mode().Perm() != 0o600 || refreshes.Load() != 1 {
		t.Errorf("%d refreshes; the file is %v, %v", refreshes.Load(), info, err)
	}
}
