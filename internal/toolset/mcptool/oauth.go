package mcptool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"hermes/internal/atomicfile"
	"hermes/internal/config"
)

const (
	loginWait   = 300 // seconds
	refreshWait = 30 * time.Second
)

// grant is the content of mcp-tokens/NAME.json. One of the Python Hermes has only the Token.
type grant struct {
	oauth2.Token
	URL          string           `json:"url,omitempty"` // the only server that may see it
	ClientID     string           `json:"client_id,omitempty"`
	ClientSecret string           `json:"client_secret,omitempty"`
	TokenURL     string           `json:"token_url,omitempty"`
	AuthStyle    oauth2.AuthStyle `json:"auth_style,omitempty"`
	Scopes       []string         `json:"scopes,omitempty"` // what to ask for at the next login
}

func grantPath(home config.Home, name string) string {
	return home.Path("mcp-tokens", url.PathEscape(name)+".json")
}

// Forget removes what logging in to a server has stored.
func Forget(home config.Home, name string) error {
	if err := os.Remove(grantPath(home, name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// grant reads the file anew each time, so that a login reaches a running gateway.
// One that is missing, damaged or for another address is none, and logging in replaces it.
func (s *Server) grant() (g grant) {
	data, _ := os.ReadFile(grantPath(s.cfg.Home, s.name))
	if json.Unmarshal(data, &g) != nil || g.URL != "" && g.URL != s.settings.URL {
		return grant{}
	}
	return g
}

// amend changes the grant under a lock, since a refresh token may work only once and processes share it.
func (s *Server) amend(change func(*grant) error) (grant, error) {
	path := grantPath(s.cfg.Home, s.name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return grant{}, err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return grant{}, err
	}
	defer lock.Close()
	g := s.grant()
	if err := change(&g); err != nil {
		return g, err
	}
	g.URL = s.settings.URL
	data, err := json.Marshal(g)
	if err != nil {
		return g, err
	}
	return g, atomicfile.Write(path, data, 0o600)
}

// token returns the access token, or "" if there is none. It is refreshed if it has expired or was rejected.
func (s *Server) token(ctx context.Context, network http.RoundTripper, rejected string) (string, error) {
	if s.login != nil { // an earlier grant must not stand in for the new one
		if source, _ := s.login.TokenSource(ctx); source == nil {
			return "", nil
		}
	}
	due := func(g grant) bool {
		return g.RefreshToken != "" && g.TokenURL != "" && (!g.Valid() || g.AccessToken == rejected)
	}
	if g := s.grant(); !due(g) {
		return g.AccessToken, nil
	}
	g, err := s.amend(func(g *grant) error {
		if !due(*g) {
			return nil
		}
		// It is not cut short with the call: the old refresh token may be spent by then.
		client := &http.Client{Transport: network, Timeout: refreshWait, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
		app := oauth2.Config{ClientID: g.ClientID, ClientSecret: g.ClientSecret, Endpoint: oauth2.Endpoint{TokenURL: g.TokenURL, AuthStyle: g.AuthStyle}}
		fresh, err := app.TokenSource(context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, client), &oauth2.Token{RefreshToken: g.RefreshToken}).Token()
		if err != nil {
			return refusal{fmt.Errorf("its login could not be renewed; if that lasts, run `hermes mcp login %s`: %w", s.name, err)}
		}
		g.Token = *fresh
		return nil
	})
	return g.AccessToken, err
}

// needsLogin also notes any further scope that the server wants, for that login to ask for.
func (s *Server) needsLogin(response *http.Response) (err error) {
	challenges, _ := oauthex.ParseWWWAuthenticate(response.Header.Values("WWW-Authenticate"))
	for _, challenge := range challenges {
		if challenge.Params["error"] == "insufficient_scope" {
			_, err = s.amend(func(g *grant) error {
				g.Scopes = union(g.Scopes, strings.Fields(challenge.Params["scope"]))
				return nil
			})
		}
	}
	return refusal{errors.Join(fmt.Errorf("it answered %s; the user must run `hermes mcp login %s`", response.Status, s.name), err)}
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// Login authorises this profile at a server. Visit takes the user to an address, and returns the query
// with which their browser came back to redirect.
func Login(ctx context.Context, cfg *config.Config, name, redirect string, visit func(ctx context.Context, address string) (url.Values, error)) (*Offer, error) {
	s := New(cfg, name)
	defer s.Close()
	s.settings.ConnectTimeout += loginWait
	network, err := s.network()
	if err != nil {
		return nil, err
	}
	defer network.CloseIdleConnections()
	own, visits := s.settings.OAuth, 0
	flow := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL: redirect, RequestRefreshToken: true, AcceptUnadvertisedIss: true, Client: &http.Client{Transport: network, Timeout: refreshWait},
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "Hermes", RedirectURIs: []string{redirect}, GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}},
		ScopeFilter: func(offered []string) []string {
			if own.Scope != "" {
				return strings.Fields(own.Scope)
			}
			return union(offered, s.grant().Scopes)
		},
		AuthorizationCodeFetcher: func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			if visits++; visits > 2 {
				return nil, errors.New("it keeps asking for another login")
			}
			query, err := visit(ctx, args.URL)
			if err == nil && query.Get("code") == "" {
				err = fmt.Errorf("the login was refused: %s", cmp.Or(query.Get("error_description"), query.Get("error")))
			}
			return &auth.AuthorizationResult{Code: query.Get("code"), State: query.Get("state"), Iss: query.Get("iss")}, err
		},
		NewTokenSource: func(_ context.Context, app *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			_, err := s.amend(func(g *grant) error {
				*g = grant{Token: *token, ClientID: app.ClientID, ClientSecret: app.ClientSecret, TokenURL: app.Endpoint.TokenURL, AuthStyle: app.Endpoint.AuthStyle, Scopes: app.Scopes}
				return nil
			})
			return oauth2.StaticTokenSource(token), err
		},
	}
	if own.ClientID != "" {
		if flow.PreregisteredClient = (&oauthex.ClientCredentials{ClientID: own.ClientID}); own.ClientSecret != "" {
			flow.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: own.ClientSecret}
		}
	}
	if s.login, err = auth.NewAuthorizationCodeHandler(flow); err != nil {
		return nil, err
	}
	offer, err := s.Offer(ctx)
	if source, _ := s.login.TokenSource(ctx); err != nil || source != nil {
		return offer, err
	}
	// It lists its tools to anyone, and would ask only at a call.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.settings.URL, nil)
	if err == nil {
		err = s.login.Authorize(ctx, request, &http.Response{StatusCode: http.StatusUnauthorized, Body: http.NoBody})
	}
	if err != nil {
		return nil, s.failure(nil, err)
	}
	return offer, nil
}
