package llm

import (
	"net"
	"net/url"
	"strings"
	"testing"
	"time"
)

func TestClassify(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		class  Class
		window int
		wait   time.Duration
	}{
		{400, `[{"error":{"code":400,"message":"API key not valid. Please pass a valid API key."}}]`, Auth, 0, 0},
		{400, `{"error":{"type":"invalid_request_error","message":"Your credit balance is too low"}}`, Quota, 0, 0},
		{429, `{"error":{"message":"You exceeded your current quota","code":"insufficient_quota"}}`, Quota, 0, 0},
		{429, `{"error":{"message":"Limit on tokens per min. Please try again in 1m2.5s."}}`, Rate, 0, 62500 * time.Millisecond},
		{429, `{"error":{"message":"usage limit","resets_in_seconds":7200}}`, Rate, 0, 2 * time.Hour},
		{400, `{"error":{"message":"This model's maximum context length is 128000 tokens. However, your messages resulted in 130000 tokens."}}`, Overflow, 128000, 0},
		{400, `{"error":{"message":"prompt is too long: 210000 tokens > 200000 maximum"}}`, Overflow, 200000, 0},
		{400, `{"error":"n_keep: 40000 >= n_ctx: 32768"}`, Overflow, 32768, 0},
		{400, `{"error":{"message":"Your request exceeded model token limit: 262144"}}`, Overflow, 262144, 0},
		{413, `<html>Request Entity Too Large</html>`, Overflow, 0, 0},
		{422, `{"detail":[{"type":"extra_forbidden","loc":["body","think"]}]}`, BadParameter, 0, 0},
		{400, `{"error":{"message":"Provider returned error","metadata":{"raw":"messages.3: tool_use ids must be unique"}}}`, BadHistory, 0, 0},
		{404, `{"error":"model 'x' not found"}`, NotFound, 0, 0},
		{502, `Bad Gateway`, Overload, 0, 0},
		{400, `no`, BadRequest, 0, 0},
	} {
		e := classify(Endpoint{}, c.status, nil, []byte(c.body))
		if e.Class != c.class || e.Window != c.window || e.RetryAfter != c.wait || e.Words == "" {
			t.Errorf("%s: got %+v", c.body, *e)
		}
	}
}

func TestNameFailureIsDiagnosedWithoutCredentials(t *testing.T) {
	const address = "https://me:hunter2@models.invalid/v1?key=hunter2"
	err := NewClient(Endpoint{BaseURL: address}, nil).diagnose(&url.Error{URL: address, Err: &net.DNSError{Name: "models.invalid", IsNotFound: true}})
	if text := err.Error(); err.Class != Unreachable || !strings.Contains(text, "/etc/resolv.conf") || strings.Contains(text, "hunter2") {
		t.Error(text)
	}
}
