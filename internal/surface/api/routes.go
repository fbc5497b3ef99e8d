package api

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"hermes/internal/config"
	"hermes/internal/turn"
)

const sessionHeader = "X-Hermes-Session-Id"

// offer is a profile as a model, with the settings that it had when a request came.
type offer struct {
	*service
	name     string
	settings config.APIServer
}

// request is one that gave a right key.
type request struct {
	*http.Request
	wire   *wire
	caller turn.Caller
	offers []offer // those that the key opens; after choose, the one that was meant
}

func (l *listener) routes() http.Handler {
	mux := http.NewServeMux()
	health := func(w http.ResponseWriter, _ *http.Request) {
		(&wire{ResponseWriter: w}).json(http.StatusOK, json.RawMessage(`{"status":"ok"}`))
	}
	mux.HandleFunc("GET /health", health)
	mux.HandleFunc("GET /v1/health", health)
	mux.Handle("GET /metrics", l.keyed(l.showMetrics))
	mux.Handle("GET /v1/models", l.keyed(l.listModels))
	mux.Handle("GET /v1/models/{name...}", l.keyed(l.showModel))
	mux.Handle("POST /v1/chat/completions", l.keyed(completeChat))
	mux.Handle("POST /v1/responses", l.keyed(createResponse))
	mux.Handle("GET /v1/responses/{id}", l.keyed(storedResponse))
	mux.Handle("DELETE /v1/responses/{id}", l.keyed(storedResponse))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		(&wire{ResponseWriter: w}).fail(refusal(http.StatusNotFound, "unknown_url",
			"there is no %s %.200s; the base URL ends in /v1, which has models, chat/completions and responses", r.Method, r.URL.Path))
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-store")
		if r.Header.Get("Origin") == "" || l.crossOrigin(w, r) {
			mux.ServeHTTP(w, r)
		}
	})
}

// offers returns the listener's profiles that a request's origin may use, as their files have them now.
func (l *listener) offers(r *http.Request) (offers []offer) {
	origin := r.Header.Get("Origin")
	allows := func(listed string) bool {
		return listed == "*" || strings.EqualFold(strings.TrimSuffix(listed, "/"), origin)
	}
	for _, served := range l.served() {
		cfg, _ := served.live.Config()
		settings := cfg.Platforms.APIServer
		if address, _ := addressOf(cfg); address == l.address && (origin == "" || slices.ContainsFunc(settings.CORSOrigins, allows)) {
			offers = append(offers, offer{served, modelName(cfg), settings})
		}
	}
	slices.SortFunc(offers, func(a, b offer) int { return strings.Compare(a.name, b.name) })
	return offers
}

// crossOrigin deals with what a web page sent, and reports whether it still needs an answer.
func (l *listener) crossOrigin(w http.ResponseWriter, r *http.Request) bool {
	origin, header := r.Header.Get("Origin"), w.Header()
	if len(l.offers(r)) == 0 {
		(&wire{ResponseWriter: w}).fail(refusal(http.StatusForbidden, "origin_not_allowed", "the origin %.200q is not in API_SERVER_CORS_ORIGINS", origin))
		return false
	}
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Expose-Headers", sessionHeader+", Retry-After, X-Should-Retry")
	if r.Method != http.MethodOptions {
		return true
	}
	header.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	header.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	header.Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
	return false
}

func sameKey(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b)) // so that the length does not show either
	return subtle.ConstantTimeCompare(x[:], y[:]) == 1
}

func (l *listener) keyed(handle func(*request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, httpRequest *http.Request) {
		r := &request{Request: httpRequest, wire: &wire{ResponseWriter: w}, offers: l.offers(httpRequest)}
		scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		opened := slices.DeleteFunc(slices.Clone(r.offers), func(o offer) bool { return !sameKey(strings.TrimSpace(key), o.settings.Key) })
		var err error
		if len(opened) == 0 || !strings.EqualFold(scheme, "Bearer") {
			w.Header().Set("WWW-Authenticate", "Bearer")
			err = refusal(http.StatusUnauthorized, "invalid_api_key", "the key is missing or wrong: send API_SERVER_KEY as `Authorization: Bearer KEY`")
		} else {
			r.offers = opened
			if r.caller, err = callerOf(r.Header); err == nil {
				err = handle(r)
			}
		}
		if err != nil {
			r.wire.fail(failureOf(err))
		}
		for _, o := range r.offers {
			o.count(r.wire.status)
		}
	}
}

// choose narrows the offers to the one that a model's name means.
func (r *request) choose(model string) error {
	if len(r.offers) == 1 {
		return nil
	}
	var names []string
	for _, o := range r.offers {
		if names = append(names, o.name); o.name == model {
			r.offers = []offer{o}
			return nil
		}
	}
	return refusal(http.StatusNotFound, "model_not_found", "there is no model %.100q; this key opens %s", model, strings.Join(names, ", "))
}

// read decodes the body, chooses the profile that model then names, and returns the body.
func (r *request) read(into any, model *string) ([]byte, error) {
	limit := func() int64 {
		return int64(slices.MaxFunc(r.offers, func(a, b offer) int { return int(a.settings.MaxBody - b.settings.MaxBody) }).settings.MaxBody) << 20
	}
	tooLarge := func() error {
		return refusal(http.StatusRequestEntityTooLarge, "body_too_large", "the request is larger than %d MiB (API_SERVER_MAX_BODY)", limit()>>20)
	}
	if r.ContentLength > limit() {
		return nil, tooLarge()
	}
	body, err := io.ReadAll(http.MaxBytesReader(r.wire.ResponseWriter, r.Body, limit()))
	if errors.As(err, new(*http.MaxBytesError)) {
		return nil, tooLarge()
	}
	if err == nil {
		err = json.Unmarshal(bytes.TrimPrefix(body, []byte("\uFEFF")), into)
	}
	if wrong, isType := errors.AsType[*json.UnmarshalTypeError](err); isType {
		return nil, invalid("%s cannot be a JSON %s", cmp.Or(wrong.Field, "the body"), wrong.Value)
	} else if err != nil {
		return nil, invalid("the body is not valid JSON: %v", err)
	}
	if err := r.choose(*model); err != nil {
		return nil, err
	}
	if int64(len(body)) > limit() {
		return nil, tooLarge()
	}
	return body, nil
}

type model struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`
}

func (l *listener) model(o offer) model { return model{o.name, "model", l.started.Unix(), "hermes"} }

func (l *listener) listModels(r *request) error {
	list := struct {
		Object string  `json:"object"`
		Data   []model `json:"data"`
	}{Object: "list"}
	for _, o := range r.offers {
		list.Data = append(list.Data, l.model(o))
	}
	r.wire.json(http.StatusOK, list)
	return nil
}

func (l *listener) showModel(r *request) error {
	err := r.choose(r.PathValue("name"))
	if err == nil {
		r.wire.json(http.StatusOK, l.model(r.offers[0]))
	}
	return err
}
