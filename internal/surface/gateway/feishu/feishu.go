// Package feishu is the gateway's adapter for an app on Feishu or Lark.
//
// It does not link the makers' SDK, which keeps tokens in a cache shared by the whole process, and
// whose long connection cannot be had without the packages of every one of their products.
package feishu

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"hermes/internal/config"
	"hermes/internal/guard/secret"
	"hermes/internal/surface/gateway/platform"
	"hermes/internal/text/plainjson"
)

const (
	// callTimeout bounds a call that Run makes by itself.
	callTimeout = 20 * time.Second
	// tokenMargin is how long before its end a token is renewed. Feishu gives a new one in the last half hour.
	tokenMargin = 5 * time.Minute
	maxAnswer   = 4 << 20
	jsonType    = "application/json; charset=utf-8"
)

type adapter struct {
	config   *config.Config
	settings config.Feishu
	base     string
	client   *http.Client

	mu      sync.Mutex
	token   string
	renewAt time.Time

	userNames, chatNames platform.Memo[string]
	roots                platform.Memo[threadRoot]
}

// New makes the adapter.
func New(options platform.Options) (platform.Adapter, error) {
	settings := options.Config.Platforms.Feishu
	if settings.AppID == "" || settings.AppSecret == "" {
		return nil, errors.New("FEISHU_APP_ID and FEISHU_APP_SECRET are both needed; see docs/feishu.md")
	}
	if settings.ConnectionMode == "webhook" && settings.EncryptKey == "" && settings.VerificationToken == "" {
		return nil, errors.New("anyone could forge a message to the webhook; set FEISHU_ENCRYPT_KEY or FEISHU_VERIFICATION_TOKEN, as in the app's settings")
	}
	base := "https://open.feishu.cn"
	if settings.Domain == "lark" {
		base = "https://open.larksuite.com"
	}
	client := platform.Client(options.Config, settings.Platform)
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse } // the secret would follow to any host
	return &adapter{config: options.Config, settings: settings, base: strings.TrimRight(cmp.Or(settings.BaseURL, base), "/"), client: client}, nil
}

// apiError is a code that is not zero.
type apiError struct {
	Code int    `json:"code"`
	Msg  string `json:"msg"`
}

func (e apiError) Error() string { return fmt.Sprintf("%s (code %d)", e.Msg, e.Code) }

func (e apiError) badToken() bool {
	return e.Code == 99991661 || e.Code == 99991663 || e.Code == 99991664 || e.Code == 99991665 || e.Code == 99991671
}

const (
	codeTooFrequent     = 99991400
	codeChatTooFrequent = 230020
	codeStillSending    = 230049
)

func refused(err error) bool { return errors.As(err, new(platform.Refusal)) }

type request struct {
	method, path, contentType string
	body                      []byte
}

func jsonRequest(method, path string, body any) request {
	return request{method, path, jsonType, plainjson.Encode(body)}
}

func get(path string) request { return request{method: http.MethodGet, path: path} }

// exchange makes one request. A download's body is left to the caller; any other is decoded into answer.
func (a *adapter) exchange(ctx context.Context, r request, token string, answer any) error {
	call, err := http.NewRequestWithContext(ctx, r.method, a.base+r.path, bytes.NewReader(r.body))
	if err != nil {
		return err
	}
	if r.contentType != "" {
		call.Header.Set("Content-Type", r.contentType)
	}
	if token != "" {
		call.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := a.client.Do(call)
	if err != nil {
		return err
	}
	if download, ok := answer.(*io.ReadCloser); ok && response.StatusCode == http.StatusOK {
		*download = response.Body
		return nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err != nil {
		return err
	}
	var failure apiError
	if unreadable := json.Unmarshal(body, &failure); unreadable == nil && failure.Code == 0 && response.StatusCode == http.StatusOK {
		return json.Unmarshal(body, &answer)
	}
	failure.Msg = secret.New([]string{a.settings.AppSecret, token}).Mask(failure.Msg)
	return classify(response, failure)
}

func classify(response *http.Response, failure apiError) error {
	switch {
	case response.StatusCode == http.StatusTooManyRequests || failure.Code == codeTooFrequent || failure.Code == codeChatTooFrequent:
		seconds, _ := strconv.Atoi(response.Header.Get("X-Ogw-Ratelimit-Reset"))
		return platform.RateLimit{Wait: time.Duration(max(seconds, 1)) * time.Second}
	case failure.Code == 0:
		return fmt.Errorf("%s gave no answer of Feishu's: %s", response.Request.URL.Host, response.Status)
	case response.StatusCode >= http.StatusInternalServerError || failure.Code == codeStillSending || failure.badToken():
		return failure
	}
	return platform.Refusal{Err: failure}
}

// call makes a request as the app. A token that has ended early is replaced once.
func (a *adapter) call(ctx context.Context, r request, answer any) (err error) {
	token := ""
	for range 2 {
		if token, err = a.tenantToken(ctx, token); err != nil {
			return err
		}
		err = a.exchange(ctx, r, token, answer)
		if failure, _ := errors.AsType[apiError](err); !failure.badToken() {
			break
		}
	}
	return err
}

// tenantToken returns a token that is not the stale one. Callers that race each get the same from Feishu.
func (a *adapter) tenantToken(ctx context.Context, stale string) (string, error) {
	a.mu.Lock()
	token, renewAt := a.token, a.renewAt
	a.mu.Unlock()
	if token != stale && time.Now().Before(renewAt) {
		return token, nil
	}
	var answer struct {
		Token  string `json:"tenant_access_token"`
		Expire int    `json:"expire"`
	}
	err := a.exchange(ctx, jsonRequest(http.MethodPost, "/open-apis/auth/v3/tenant_access_token/internal",
		map[string]string{"app_id": a.settings.AppID, "app_secret": a.settings.AppSecret}), "", &answer)
	if refusal, ok := errors.AsType[platform.Refusal](err); ok { // replies can wait for the right secret
		return "", fmt.Errorf("sign in: %w; check FEISHU_APP_ID, FEISHU_APP_SECRET and FEISHU_DOMAIN", refusal.Err)
	} else if err != nil {
		return "", err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.token, a.renewAt = answer.Token, time.Now().Round(0).Add(time.Duration(answer.Expire)*time.Second-tokenMargin)
	return a.token, nil
}

func (a *adapter) Run(ctx context.Context, sink platform.Sink) error {
	bot, err := a.identify(ctx)
	if err != nil {
		return err
	}
	r := &receiver{adapter: a, sink: sink, bot: bot}
	if a.settings.ConnectionMode == "webhook" {
		return r.serve(ctx)
	}
	return r.listen(ctx)
}

// identify finds the bot's open id, without which a mention of it looks like any other.
func (a *adapter) identify(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if _, err := a.tenantToken(ctx, ""); err != nil || a.settings.BotOpenID != "" {
		return a.settings.BotOpenID, err
	}
	var answer struct {
		Bot struct {
			OpenID string `json:"open_id"`
		}
	}
	err := a.call(ctx, get("/open-apis/bot/v3/info"), &answer)
	if answer.Bot.OpenID == "" && (err == nil || refused(err)) {
		err = errors.Join(err, errors.New("the app has no bot; add that feature to it and publish a version"))
	}
	return answer.Bot.OpenID, err
}
