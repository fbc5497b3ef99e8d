package telegram

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"hermes/internal/config"
	"hermes/internal/surface/gateway/platform"
)

func checkWebhook(settings config.Telegram) error {
	if settings.WebhookURL == "" {
		return nil
	}
	if len(settings.WebhookSecret) > 256 || !regexp.MustCompile(`^[\w-]+$`).MatchString(settings.WebhookSecret) {
		return errors.New("TELEGRAM_WEBHOOK_URL needs TELEGRAM_WEBHOOK_SECRET, of up to 256 letters, digits, _ and -; make one with: openssl rand -hex 32")
	}
	_, err := root("webhook_url", settings.WebhookURL)
	return err
}

func (r *receiver) serve(ctx context.Context) error {
	listener, err := net.Listen("tcp", net.JoinHostPort(r.settings.WebhookHost, strconv.Itoa(r.settings.WebhookPort)))
	if err != nil {
		return fmt.Errorf("%w; give each bot its own TELEGRAM_WEBHOOK_PORT", err)
	}
	ctx, stop := context.WithCancelCause(ctx)
	server := &http.Server{Handler: r, ReadTimeout: 30 * time.Second, MaxHeaderBytes: 16 << 10, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { stop(server.Serve(listener)) }()
	defer func() {
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = server.Shutdown(grace)
		server.Close()
		listener.Close()
	}()
	params := struct {
		URL         string   `json:"url"`
		Secret      string   `json:"secret_token"`
		Connections int      `json:"max_connections"` // one keeps the order
		Updates     []string `json:"allowed_updates"`
	}{r.settings.WebhookURL, r.settings.WebhookSecret, 1, wantedUpdates()}
	if err := r.call(ctx, "setWebhook", params, nil); err != nil {
		return err
	}
	r.sink.Contact()
	for platform.Pause(ctx, r.pollWait) {
		var info struct {
			URL       string `json:"url"`
			Pending   int    `json:"pending_update_count"`
			LastError string `json:"last_error_message"`
		}
		switch err := r.call(ctx, "getWebhookInfo", struct{}{}, &info); {
		case ctx.Err() != nil:
		case err != nil:
			r.sink.Trouble(err)
		case info.URL != params.URL:
			return fmt.Errorf("%w: it changed the webhook", platform.ErrConflict)
		case info.Pending > 0 && info.LastError != "":
			r.sink.Trouble(fmt.Errorf("%d updates cannot reach TELEGRAM_WEBHOOK_URL: %s", info.Pending, r.mask(info.LastError)))
		default:
			r.sink.Contact()
		}
	}
	return context.Cause(ctx)
}

// ServeHTTP takes any path, which a reverse proxy may have rewritten. The secret is the proof.
func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if subtle.ConstantTimeCompare([]byte(request.Header.Get("X-Telegram-Bot-Api-Secret-Token")), []byte(r.settings.WebhookSecret)) != 1 {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	var u update
	if err := json.NewDecoder(http.MaxBytesReader(w, request.Body, 1<<20)).Decode(&u); err != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	r.sink.Contact()
	if err := r.handle(request.Context(), u); err != nil {
		r.sink.Trouble(err)
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}
