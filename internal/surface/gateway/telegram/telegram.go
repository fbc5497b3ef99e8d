// Package telegram is the adapter for Telegram's Bot API.
package telegram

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

type adapter struct {
	settings      config.Telegram
	commands      []platform.Command
	api, files    string // each ends in the token and a slash
	client, polls *http.Client
	pollWait      time.Duration // how long Telegram may hold a poll; it is given up after half as long again
}

// New checks the settings, and makes no connection.
func New(options platform.Options) (platform.Adapter, error) {
	settings := options.Config.Platforms.Telegram
	if !regexp.MustCompile(`^\d+:[\w-]+$`).MatchString(settings.Token) {
		return nil, errors.New("TELEGRAM_BOT_TOKEN is not like 123456:ABC-def; copy the whole token from @BotFather")
	}
	api, err := root("base_url", cmp.Or(settings.BaseURL, "https://api.telegram.org"))
	if err != nil {
		return nil, err
	}
	files, err := root("base_file_url", cmp.Or(settings.BaseFileURL, api+"/file"))
	if err != nil {
		return nil, err
	}
	if err := checkWebhook(settings); err != nil {
		return nil, err
	}
	return &adapter{
		settings: settings, commands: options.Commands, pollWait: 30 * time.Second,
		api: api + "/bot" + settings.Token + "/", files: files + "/bot" + settings.Token + "/",
		client: platform.Client(options.Config, settings.Platform), polls: platform.Client(options.Config, settings.Platform),
	}, nil
}

// root takes an address with or without the /bot that comes before the token.
func root(key, setting string) (string, error) {
	address, err := url.Parse(setting)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return "", fmt.Errorf("platforms.telegram.%s is not an address like https://HOST/bot", key)
	}
	address.Path = strings.TrimSuffix(strings.TrimRight(address.Path, "/"), "/bot")
	return address.String(), nil
}

func (a *adapter) call(ctx context.Context, method string, params, result any) error {
	return a.callWith(ctx, a.client, callTimeout, method, params, result)
}

func (a *adapter) callWith(ctx context.Context, client *http.Client, timeout time.Duration, method string, params, result any) error {
	body, err := json.Marshal(params)
	if err != nil {
		return err
	}
	return a.post(ctx, client, timeout, method, body, "application/json", result)
}

func (a *adapter) post(ctx context.Context, client *http.Client, timeout time.Duration, method string, body []byte, contentType string, result any) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.api+method, bytes.NewReader(body))
	if err != nil {
		return a.unreached(err)
	}
	request.Header.Set("Content-Type", contentType)
	response, err := client.Do(request)
	if err != nil {
		client.CloseIdleConnections()
		return a.unreached(err)
	}
	defer response.Body.Close()
	var got answer
	if err := json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(&got); err != nil {
		switch {
		case ctx.Err() != nil:
			return a.unreached(ctx.Err())
		case response.StatusCode == http.StatusRequestEntityTooLarge:
			return platform.Refusal{Err: errors.New("the file is too large for Telegram")}
		}
		return fmt.Errorf("the answer to %s (HTTP %d) is not Telegram's", method, response.StatusCode)
	}
	if !got.OK {
		return a.refused(method, cmp.Or(got.Code, response.StatusCode), got)
	}
	if result == nil {
		return nil
	}
	return json.Unmarshal(got.Result, result)
}

func (a *adapter) refused(method string, code int, got answer) error {
	err := fmt.Errorf("%s: %s", method, a.mask(got.Description))
	switch code {
	case http.StatusTooManyRequests:
		return platform.RateLimit{Wait: time.Duration(max(got.Parameters.RetryAfter, 1)) * time.Second}
	case http.StatusConflict:
		return fmt.Errorf("%w (%w)", platform.ErrConflict, err)
	case http.StatusUnauthorized: // no Refusal: replies wait for a new token
		return errors.New("TELEGRAM_BOT_TOKEN was refused; get a new one from @BotFather")
	case http.StatusBadRequest, http.StatusForbidden, http.StatusRequestEntityTooLarge:
		if moved := got.Parameters.MigrateTo; moved != 0 {
			err = fmt.Errorf("%w; its id is now %d", err, moved)
		}
		return platform.Refusal{Err: err}
	}
	return err
}

// unreached leaves out the address, which holds the token.
func (a *adapter) unreached(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if masked := a.mask(err.Error()); masked != err.Error() {
		err = errors.New(masked)
	}
	return fmt.Errorf("cannot reach Telegram: %w", err)
}

func (a *adapter) mask(text string) string {
	_, secret, _ := strings.Cut(a.settings.Token, ":")
	return strings.ReplaceAll(text, secret, "***")
}

// refusedFor tells refusals apart by their words, as they have no codes of their own.
func refusedFor(err error, words string) bool {
	_, refused := errors.AsType[platform.Refusal](err)
	return refused && strings.Contains(strings.ToLower(err.Error()), words)
}
