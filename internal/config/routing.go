package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// OtherModel is a fallback, or what an alias stands for. With no provider and no address it is
// another model at the main one's server.
type OtherModel struct {
	Provider      string `yaml:"provider"`
	Model         string `yaml:"model"`
	BaseURL       string `yaml:"base_url"`
	APIKey        string `yaml:"api_key"`
	KeyEnv        string `yaml:"key_env"`
	APIMode       string `yaml:"api_mode" enum:"chat_completions anthropic_messages codex_responses bedrock_converse"`
	ContextLength int    `yaml:"context_length"`
}

// ServedModel is what the user says of one model of a provider.
type ServedModel struct {
	ContextLength int `yaml:"context_length"`
}

// PromptCaching says how long Claude's cache keeps a conversation.
type PromptCaching struct {
	CacheTTL string `yaml:"cache_ttl" enum:"5m|on 1h off|none"`
}

// Price is what a model costs, in US dollars for a million tokens. Cached tokens cost as much as
// fresh ones unless their price is given.
type Price struct {
	Input      float64 `yaml:"input"`
	Output     float64 `yaml:"output"`
	CacheRead  float64 `yaml:"cache_read"`
	CacheWrite float64 `yaml:"cache_write"`
}

// Budgets are hard stops on spending; 0 is none.
type Budgets struct {
	SessionTokens int     `yaml:"session_tokens"`
	SessionUSD    float64 `yaml:"session_usd"`
	DailyTokens   int     `yaml:"daily_tokens"`
	DailyUSD      float64 `yaml:"daily_usd"`
	JobTokens     int     `yaml:"job_tokens"`
	JobUSD        float64 `yaml:"job_usd"`

	MemberDailyTokens int     `yaml:"member_daily_tokens"`
	MemberDailyUSD    float64 `yaml:"member_daily_usd"`
}

// QuickCommand is a slash command of the user's own: a shell command, or another slash command.
type QuickCommand struct {
	Type    string `yaml:"type" enum:"exec alias"`
	Command string `yaml:"command" expand:"no"`
	Target  string `yaml:"target"`
}

// Personality is a text that /personality adds to the system prompt.
type Personality struct {
	SystemPrompt string `yaml:"system_prompt"`
	Tone         string `yaml:"tone"`
	Style        string `yaml:"style"`
}

// PoolKey is one of a provider's keys in auth.json.
type PoolKey struct {
	ID       string `json:"id"`
	Label    string `json:"label"`
	Type     string `json:"auth_type"`
	Priority int    `json:"priority"`
	Source   string `json:"source"`
	Key      string `json:"access_token"`
	BaseURL  string `json:"base_url,omitempty"`
}

type authFile struct {
	Pools map[string][]PoolKey `json:"credential_pool"`
}

// Pool returns a provider's keys from auth.json, in the order of their priority.
func (c *Config) Pool(provider string) []PoolKey { return c.pools[provider] }

func (c *Config) readPools() error {
	file, err := readText(c.Home.Path("auth.json"))
	if err != nil || strings.TrimSpace(file.text) == "" {
		return err
	}
	var auth authFile
	if json.Unmarshal([]byte(file.text), &auth) != nil { // its error may quote a key
		return fmt.Errorf("%s is not JSON with a list of keys for each provider under credential_pool; repair it, or move it aside", file.path)
	}
	c.pools = map[string][]PoolKey{}
	for provider, keys := range auth.Pools {
		slices.SortStableFunc(keys, func(a, b PoolKey) int { return cmp.Compare(a.Priority, b.Priority) })
		for _, key := range keys {
			if name, fromVariable := strings.CutPrefix(key.Source, "env:"); fromVariable {
				key.Key = c.Var(name) // a copy in the file may be of a key that has since been replaced
			}
			c.credentials = append(c.credentials, key.Key)
			if key.Key = strings.TrimSpace(key.Key); key.Key != "" && key.Type != "oauth" {
				c.pools[provider] = append(c.pools[provider], key)
			}
		}
	}
	return nil
}
