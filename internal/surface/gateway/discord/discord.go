// Package discord is the adapter for Discord: its gateway for what arrives, and REST for the rest.
package discord

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"hermes/internal/config"
	"hermes/internal/surface/gateway/platform"
)

const (
	callTimeout = time.Minute
	fileTimeout = 10 * time.Minute
	maxAnswer   = 32 << 20
)

const badToken = "DISCORD_BOT_TOKEN was refused; reset it under Bot in Discord's Developer Portal"

type adapter struct {
	config   *config.Config
	settings config.Discord
	commands []platform.Command
	api      string
	client   *http.Client

	threadless platform.Memo[bool] // the messages from which no thread could be started
	session    session             // Run's own
}

// New checks the settings, and makes no connection.
func New(options platform.Options) (platform.Adapter, error) {
	settings := options.Config.Platforms.Discord
	settings.Token = strings.TrimPrefix(settings.Token, "Bot ")
	if !regexp.MustCompile(`^[\w.-]+$`).MatchString(settings.Token) {
		return nil, errors.New("DISCORD_BOT_TOKEN is not one token; copy it from Bot in Discord's Developer Portal")
	}
	api := strings.TrimRight(cmp.Or(settings.BaseURL, "https://discord.com/api/v10"), "/")
	if address, err := url.Parse(api); err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("platforms.discord.base_url is not an address like https://HOST/api/v10")
	}
	return &adapter{
		config: options.Config, settings: settings, commands: options.Commands, api: api,
		client: platform.Client(options.Config, settings.Platform),
	}, nil
}

// route joins the parts of a path, so that no id can name another route.
func route(parts ...string) (path string) {
	for _, part := range parts {
		path += "/" + strings.ReplaceAll(url.PathEscape(part), ".", "%2E")
	}
	return path
}

func (a *adapter) call(ctx context.Context, method, path string, params, result any) (err error) {
	var body []byte
	if params != nil {
		if body, err = json.Marshal(params); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return a.request(ctx, method, path, body, "application/json", result)
}

func (a *adapter) request(ctx context.Context, method, path string, body []byte, contentType string, result any) error {
	request, err := http.NewRequestWithContext(ctx, method, a.api+path, bytes.NewReader(body))
	if err != nil {
		return unreached(err)
	}
	request.Header.Set("Authorization", "Bot "+a.settings.Token)
	request.Header.Set("User-Agent", "DiscordBot (hermes, 1)")
	if body != nil {
		request.Header.Set("Content-Type", contentType)
	}
	response, err := a.client.Do(request)
	if err != nil {
		a.client.CloseIdleConnections()
		return unreached(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	switch {
	case response.StatusCode/100 != 2:
		return a.refused(response, answer)
	case result == nil:
		return nil
	case err != nil:
		return unreached(err)
	}
	return json.Unmarshal(answer, result)
}

// unreached leaves out the address, which may hold an interaction's token.
func unreached(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("cannot reach Discord: %w", err)
}

func (a *adapter) refused(response *http.Response, answer []byte) error {
	got := apiError{Message: response.Status}
	_ = json.Unmarshal(answer, &got) // a proxy's page says no more than its status
	got.Message = strings.ReplaceAll(got.Message, a.settings.Token, "***")
	switch status := response.StatusCode; {
	case status == http.StatusTooManyRequests:
		header, _ := time.ParseDuration(response.Header.Get("Retry-After") + "s")
		return platform.RateLimit{Wait: cmp.Or(time.Duration(got.RetryAfter*float64(time.Second)), header, time.Second)}
	case status == http.StatusUnauthorized: // no Refusal: replies wait for a new token
		return errors.New(badToken)
	case status == http.StatusRequestEntityTooLarge, status/100 == 4 && got.Code != 0:
		return platform.Refusal{Err: got}
	}
	return got
}

// Discord's codes for errors.
const (
	unknownChannel = 10003
	threadExists   = 160004
)

type apiError struct {
	Code       int     `json:"code"`
	Message    string  `json:"message"`
	RetryAfter float64 `json:"retry_after"`
}

func (e apiError) Error() string { return "Discord says: " + e.Message }

func hasCode(err error, code int) bool {
	got, _ := errors.AsType[apiError](err)
	return got.Code == code
}

func isRefusal(err error) bool { return errors.As(err, new(platform.Refusal)) }
