// Package slack is the gateway's adapter for a Slack app in Socket Mode.
package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	slackapi "github.com/slack-go/slack"

	"hermes/internal/config"
	"hermes/internal/guard/secret"
	"hermes/internal/surface/gateway/platform"
)

// callTimeout bounds a call that Run or Working makes by itself.
const callTimeout = 20 * time.Second

type adapter struct {
	config     *config.Config
	settings   config.Slack
	commands   []platform.Command
	workspaces []*workspace
	secrets    *secret.Masker

	places               platform.Memo[place] // by a Target's Chat
	userNames, chatNames platform.Memo[string]
}

// workspace is one bot token.
type workspace struct {
	api *slackapi.Client
	bot atomic.Pointer[slackapi.AuthTestResponse]
}

// place is a conversation, and the workspace that reaches it.
type place struct {
	*workspace
	channel string
}

// New makes the adapter.
func New(options platform.Options) (platform.Adapter, error) {
	settings := options.Config.Platforms.Slack
	_, tokens := options.Config.Platforms.Chat("slack")
	if len(tokens) == 0 || slices.ContainsFunc(tokens, func(token string) bool { return !strings.HasPrefix(token, "xox") }) {
		return nil, errors.New("SLACK_BOT_TOKEN must be the Bot User OAuth Token, which starts with xoxb-; see docs/slack.md")
	}
	if !strings.HasPrefix(settings.AppToken, "xapp-") {
		return nil, errors.New("SLACK_APP_TOKEN must be an app-level token with the scope connections:write, which starts with xapp-; see docs/slack.md")
	}
	client := platform.Client(options.Config, settings.Platform)
	client.CheckRedirect = func(_ *http.Request, via []*http.Request) error {
		if via[0].Method != http.MethodGet || len(via) > 5 { // a form holds the token, and would follow to any host
			return http.ErrUseLastResponse
		}
		return nil
	}
	base := strings.TrimRight(cmp.Or(settings.BaseURL, slackapi.APIURL), "/") + "/"
	a := &adapter{config: options.Config, settings: settings, commands: options.Commands, secrets: secret.New(append(tokens, settings.AppToken))}
	for _, token := range tokens {
		a.workspaces = append(a.workspaces, &workspace{api: slackapi.New(token,
			slackapi.OptionHTTPClient(client), slackapi.OptionAPIURL(base), slackapi.OptionAppLevelToken(settings.AppToken))})
	}
	return a, nil
}

// identify asks once whose token a workspace has.
func (a *adapter) identify(ctx context.Context, w *workspace) error {
	if w.bot.Load() != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	bot, err := w.api.AuthTestContext(ctx)
	if err != nil {
		return fmt.Errorf("check token %d of SLACK_BOT_TOKEN: %w", slices.Index(a.workspaces, w)+1, a.explain(err))
	}
	w.bot.Store(bot)
	return nil
}

// workspaceOf finds the token of a team. The workspace that it returns is identified.
func (a *adapter) workspaceOf(ctx context.Context, team string) (*workspace, error) {
	for _, w := range a.workspaces { // first those that need no asking, so that a bad token slows no other
		if bot := w.bot.Load(); bot != nil && bot.TeamID == team {
			return w, nil
		}
	}
	var failure error
	for _, w := range a.workspaces {
		if err := a.identify(ctx, w); err != nil {
			failure = err
		} else if w.bot.Load().TeamID == team || len(a.workspaces) == 1 {
			return w, nil
		}
	}
	return nil, cmp.Or[error](failure, platform.Refusal{Err: fmt.Errorf("SLACK_BOT_TOKEN has no token for workspace %s", team)})
}

// locate finds the workspace that knows a chat. A user's id stands for the direct chat with them.
func (a *adapter) locate(ctx context.Context, chat string) (place, error) {
	if found, known := a.places.Known(chat); known {
		return found, nil
	}
	isUser := strings.HasPrefix(chat, "U") || strings.HasPrefix(chat, "W")
	if len(a.workspaces) == 1 && !isUser {
		return place{a.workspaces[0], chat}, nil
	}
	var failure error
	for _, w := range a.workspaces {
		var channel *slackapi.Channel
		var err error
		if isUser {
			channel, _, _, err = w.api.OpenConversationContext(ctx, &slackapi.OpenConversationParameters{Users: []string{chat}})
		} else {
			channel, err = w.api.GetConversationInfoContext(ctx, &slackapi.GetConversationInfoInput{ChannelID: chat})
		}
		if err == nil && channel != nil {
			a.places.Set(chat, place{w, channel.ID})
			return place{w, channel.ID}, nil
		}
		if failure == nil || refused(failure) { // a workspace that did not answer may yet know it
			failure = a.explain(cmp.Or(err, errors.New("the answer names no conversation")))
		}
	}
	return place{}, failure
}

func refused(err error) bool { return errors.As(err, new(platform.Refusal)) }

// code is Slack's name for an error.
func code(err error) string {
	answer, _ := errors.AsType[slackapi.SlackErrorResponse](err)
	return answer.Err
}

// explain sorts one of the library's errors into the gateway's kinds.
func (a *adapter) explain(err error) error {
	if limit, ok := errors.AsType[*slackapi.RateLimitedError](err); ok {
		return platform.RateLimit{Wait: limit.RetryAfter}
	}
	if failed, ok := errors.AsType[*url.Error](err); ok { // an upload's address is itself a credential
		err = failed.Err
	}
	status, _ := errors.AsType[slackapi.StatusCodeError](err)
	answer, _ := errors.AsType[slackapi.SlackErrorResponse](err)
	switch answer.Err {
	case "ratelimited", "rate_limited":
		status.Code = http.StatusTooManyRequests
	case "invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive": // replies can wait for a new token
		err = fmt.Errorf("%w: Slack does not accept the token; copy it again from the app's settings", err)
	case "missing_scope":
		return platform.Refusal{Err: fmt.Errorf("%w: add the scope %s to the Slack app and reinstall it", err, answer.Needed)}
	case "not_in_channel":
		return platform.Refusal{Err: fmt.Errorf("%w: /invite the bot to the channel", err)}
	case "", "internal_error", "fatal_error", "service_unavailable", "request_timeout", "team_added_to_org", "org_login_required":
	default:
		return platform.Refusal{Err: a.secrets.Error(err)}
	}
	if status.Code == http.StatusTooManyRequests {
		return platform.RateLimit{Wait: 5 * time.Second}
	}
	return a.secrets.Error(err)
}
