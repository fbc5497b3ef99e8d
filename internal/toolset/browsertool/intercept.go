package browsertool

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"hermes/internal/tool/cdp"
	"hermes/internal/tool/fetch"
)

// request is one that a page is about to make.
type request struct {
	URL, Method     string
	Headers         map[string]string
	PostDataEntries []struct{ Bytes []byte }
}

// intercept has a browser that cannot reach our proxy hand over each request, of any page or worker.
func (b *browser) intercept(ctx context.Context) error {
	return b.conn.Call(ctx, "", "Fetch.enable", nil, nil)
}

// answer makes the request in the browser's place. If that is on a service's network, it only checks where it leads.
func (b *browser) answer(id string, paused request, byUs bool) {
	ctx, cancel := context.WithTimeout(b.life, 2*time.Minute)
	defer cancel()
	var body []byte
	for _, entry := range paused.PostDataEntries {
		body = append(body, entry.Bytes...)
	}
	method, params := "Fetch.continueRequest", cdp.Params{}
	r, err := http.NewRequestWithContext(ctx, paused.Method, paused.URL, bytes.NewReader(body))
	if err == nil && byUs {
		for name, value := range paused.Headers {
			r.Header.Set(name, value)
		}
		method = "Fetch.fulfillRequest"
		params, err = b.relay(r)
	} else if err == nil {
		err = b.guard.CheckResolved(ctx, r.URL)
	}
	if err != nil {
		if method, params = "Fetch.failRequest", (cdp.Params{"errorReason": "Failed"}); r != nil {
			b.failed(r.URL.Hostname(), err)
		}
	}
	params["requestId"] = id
	_ = b.conn.Call(b.life, "", method, params, nil) // its page may have gone
}

func (b *browser) relay(r *http.Request) (cdp.Params, error) {
	r.Header.Del("Accept-Encoding") // the browser takes the body as it is
	response, err := b.guard.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, fetch.MaxBytes+1))
	if err != nil || len(body) > fetch.MaxBytes {
		return nil, cmp.Or(err, fmt.Errorf("it is over the limit of %d MB", fetch.MaxBytes>>20))
	}
	headers := []cdp.Params{}
	for name, values := range response.Header {
		for _, value := range values {
			headers = append(headers, cdp.Params{"name": name, "value": value})
		}
	}
	return cdp.Params{"responseCode": response.StatusCode, "responsePhrase": cmp.Or(http.StatusText(response.StatusCode), "Other"), "responseHeaders": headers, "body": body}, nil
}
