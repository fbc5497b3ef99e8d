package cloud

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
	"time"
)

const (
	callTimeout = 2 * time.Minute
	maxAttempts = 4
	maxAnswer   = 16 << 20
)

// API is a REST service that takes a bearer token.
type API struct {
	URL      string
	Token    string
	Variable string // that holds the token
	HTTP     *http.Client
}

// Refusal is an answer that reports a failure.
type Refusal struct {
	Status        int
	Code, Message string
}

func (r Refusal) Error() string { return fmt.Sprintf("%s (HTTP %d)", r.Message, r.Status) }

// Status is that of the Refusal in err, or 0.
func Status(err error) int {
	refusal, _ := errors.AsType[Refusal](err)
	return refusal.Status
}

// Call makes a request that is safe to repeat, and does so after a passing failure.
// The body and the answer are JSON, and may be nil.
func (a API) Call(ctx context.Context, method, path string, body, answer any) error {
	return a.call(ctx, method, path, body, answer, func(status int) bool { return status == 0 || status >= 500 })
}

// Once is Call for a request that must not take effect twice.
func (a API) Once(ctx context.Context, method, path string, body, answer any) error {
	return a.call(ctx, method, path, body, answer, func(int) bool { return false })
}

func (a API) call(ctx context.Context, method, path string, body, answer any, repeat func(status int) bool) error {
	for attempt := 1; ; attempt++ {
		delay := 200 * time.Millisecond << attempt
		limited, cancel := context.WithTimeout(ctx, callTimeout)
		response, err := a.Open(limited, method, path, body)
		if response != nil {
			if seconds, _ := strconv.Atoi(response.Header.Get("Retry-After")); seconds > 0 {
				delay = time.Duration(min(seconds, 20)) * time.Second
			}
			if err == nil && answer != nil {
				err = json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(answer)
			}
			_, _ = io.Copy(io.Discard, io.LimitReader(response.Body, maxAnswer)) // so that the connection is kept
			response.Body.Close()
		}
		cancel()
		if status := Status(err); err == nil || attempt == maxAttempts || status != http.StatusTooManyRequests && !repeat(status) || pause(ctx, delay) != nil {
			return err
		}
	}
}

// Open makes one request. The body of a response that comes with an error is closed.
func (a API) Open(ctx context.Context, method, path string, body any) (*http.Response, error) {
	var encoded []byte
	if body != nil {
		encoded, _ = json.Marshal(body) // only plain structs
	}
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(a.URL, "/")+path, bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	if request.Header = a.Header(); body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := a.HTTP.Do(request)
	if err == nil && response.StatusCode >= 300 {
		err = a.Refusal(response)
	}
	return response, err
}

// Header signs a request.
func (a API) Header() http.Header { return http.Header{"Authorization": {"Bearer " + a.Token}} }

// Refusal reads a response that reports a failure, and closes it.
func (a API) Refusal(response *http.Response) error {
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, 4096))
	var said struct {
		Message string
		Error   struct{ Code, Message string }
	}
	_ = json.Unmarshal(text, &said) // whichever of the two forms fits
	message := cmp.Or(said.Message, said.Error.Message, fmt.Sprintf("%.300s", bytes.TrimSpace(text)), response.Status)
	if response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden {
		message += "; check " + a.Variable
	}
	return Refusal{response.StatusCode, said.Error.Code, message}
}

// Unset returns, for Driver.Missing, those of some variables that have no value.
func Unset(value func(name string) string, names ...string) []string {
	var missing []string
	for _, name := range names {
		if value(name) == "" {
			missing = append(missing, name)
		}
	}
	if missing == nil {
		return nil
	}
	return []string{strings.Join(missing, ", ") + " in .env"}
}
