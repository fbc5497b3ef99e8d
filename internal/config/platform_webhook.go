package config

import "encoding/json"

// Webhook is the listener for signed events from other services.
type Webhook struct {
	Enabled      bool                    `yaml:"enabled"`
	Host         string                  `yaml:"host"`
	Port         int                     `yaml:"port" min:"1" max:"65535"`
	Secret       string                  `yaml:"secret"`
	RateLimit    int                     `yaml:"rate_limit" min:"1"`
	MaxBodyBytes int                     `yaml:"max_body_bytes" min:"1"`
	MaxParallel  int                     `yaml:"max_parallel" min:"1"`
	Timeout      Seconds                 `yaml:"timeout" min:"0.1"`
	Routes       map[string]WebhookRoute `yaml:"routes"`
}

// WebhookRoute has the same shape here and in webhook_subscriptions.json.
type WebhookRoute struct {
	Description  string        `yaml:"description" json:"description,omitempty"`
	Enabled      Scalar        `yaml:"enabled" json:"enabled,omitempty" enum:"true|on false|off"`
	Secret       string        `yaml:"secret" json:"secret,omitempty"`
	Events       []string      `yaml:"events" json:"events,omitempty"`
	Prompt       string        `yaml:"prompt" json:"prompt,omitempty" expand:"no"`
	Skills       []string      `yaml:"skills" json:"skills,omitempty"`
	Deliver      string        `yaml:"deliver" json:"deliver,omitempty"`
	DeliverExtra WebhookTarget `yaml:"deliver_extra" json:"deliver_extra,omitzero"`
	DeliverOnly  bool          `yaml:"deliver_only" json:"deliver_only,omitempty"`
}

// WebhookTarget narrows where a route delivers. Each value is a template.
type WebhookTarget struct {
	Chat   Scalar `yaml:"chat_id" json:"chat_id,omitempty"`
	Thread Scalar `yaml:"thread_id" json:"thread_id,omitempty"`
	Repo   Scalar `yaml:"repo" json:"repo,omitempty"`
	Number Scalar `yaml:"pr_number" json:"pr_number,omitempty"`
}

// Scalar is text that JSON may also give as a number or a boolean.
type Scalar string

// UnmarshalJSON implements json.Unmarshaler.
func (s *Scalar) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(s)) != nil {
		*s = Scalar(data)
	}
	return nil
}

func defaultWebhook() Webhook {
	return Webhook{Host: "127.0.0.1", Port: 8644, RateLimit: 30, MaxBodyBytes: 1 << 20, MaxParallel: 4, Timeout: 1800}
}
