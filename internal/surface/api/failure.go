package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"hermes/internal/llm"
	"hermes/internal/store/session"
	"hermes/internal/store/usage"
)

// failure is an error as OpenAI's clients read it.
type failure struct {
	Message string `json:"message"`
	Type    string `json:"type"`
	Code    string `json:"code"`
	Status  int    `json:"status"`

	retryAfter time.Duration // set if the same request may be sent again
}

func (f *failure) Error() string { return f.Message }

type failureBody struct {
	Error *failure `json:"error"`
}

// statusHungUp is what proxies log for a client that left.
const statusHungUp = 499

var errStopping = &failure{
	Message: "the gateway is stopping, or no longer serves this profile", Type: "server_error", Code: "stopping", Status: http.StatusServiceUnavailable,
}

func refusal(status int, code, format string, args ...any) *failure {
	f := &failure{Message: fmt.Sprintf(format, args...), Type: "invalid_request_error", Code: code, Status: status}
	switch {
	case status == http.StatusTooManyRequests:
		f.Type = "rate_limit_error"
	case status >= statusHungUp:
		f.Type = "server_error"
	}
	return f
}

func invalid(format string, args ...any) *failure {
	return refusal(http.StatusBadRequest, "invalid_request", format, args...)
}

func tooMany(wait time.Duration, format string, args ...any) *failure {
	f := refusal(http.StatusTooManyRequests, "rate_limit_exceeded", format, args...)
	f.retryAfter = wait.Truncate(time.Second) + time.Second
	return f
}

func failureOf(err error) *failure {
	if f, isOurs := errors.AsType[*failure](err); isOurs {
		return f
	}
	switch {
	case errors.Is(err, context.Canceled):
		return refusal(statusHungUp, "interrupted", "the turn was interrupted")
	case errors.Is(err, usage.ErrBudget):
		return refusal(http.StatusTooManyRequests, "insufficient_quota", "%v", err)
	case errors.Is(err, session.ErrBusy):
		return refusal(http.StatusConflict, "session_busy", "%v", err)
	case errors.As(err, new(*llm.Error)):
		return refusal(http.StatusBadGateway, "model_error", "%v", err)
	}
	return refusal(http.StatusInternalServerError, "turn_failed", "%v", err)
}
