package config

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Platforms are the gateway's ways in. Each key may stand under platforms.NAME, its extra,
// gateway.platforms.NAME or a top-level NAME, and the variable NAME_KEY beats them all.
// The tag var:"OTHER" makes that variable NAME_OTHER.
type Platforms struct {
	Telegram  Telegram  `yaml:"telegram"`
	Discord   Discord   `yaml:"discord"`
	Slack     Slack     `yaml:"slack"`
	Feishu    Feishu    `yaml:"feishu"`
	APIServer APIServer `yaml:"api_server"`
	Webhook   Webhook   `yaml:"webhook"`
}

// ChatPlatforms names those that have a Platform.
func ChatPlatforms() []string { return []string{"telegram", "discord", "slack", "feishu"} }

// InUse names the chat platforms that are set up and enabled.
func (p Platforms) InUse() []string {
	return slices.DeleteFunc(ChatPlatforms(), func(name string) bool {
		_, identities := p.Chat(name)
		return len(identities) == 0
	})
}

// Chat returns what a chat platform has in common with the others, and the credentials that make
// it this bot and no other. It has none unless it is set up and enabled.
func (p Platforms) Chat(name string) (settings Platform, identities []string) {
	var identity string
	switch name {
	case "telegram":
		settings, identity = p.Telegram.Platform, p.Telegram.Token
	case "discord":
		settings, identity = p.Discord.Platform, p.Discord.Token
	case "slack":
		settings, identity = p.Slack.Platform, p.Slack.Token
	case "feishu":
		settings, identity = p.Feishu.Platform, p.Feishu.AppID
	}
	if !settings.Enabled {
		return settings, nil
	}
	return settings, strings.FieldsFunc(identity, func(r rune) bool { return r == ',' || r == ' ' })
}

// Platform is what every chat platform has. The gateway applies it; an adapter needs only
// BaseURL and Proxy.
type Platform struct {
	Enabled bool   `yaml:"enabled"`
	BaseURL string `yaml:"base_url"`
	Proxy   string `yaml:"proxy"`

	AllowAllUsers            bool                 `yaml:"allow_all_users"`
	AllowedUsers             []string             `yaml:"allowed_users"`
	AllowedRoles             []string             `yaml:"allowed_roles"`
	GroupAllowedUsers        []string             `yaml:"group_allowed_users"`
	GroupAllowedChats        []string             `yaml:"group_allowed_chats"`
	GroupPolicy              string               `yaml:"group_policy" enum:"allowlist open disabled|off"`
	GroupRules               map[string]GroupRule `yaml:"group_rules"`
	AllowBots                string               `yaml:"allow_bots" enum:"none|off mentions all|on"`
	UnauthorizedDMBehavior   string               `yaml:"unauthorized_dm_behavior" enum:"pair ignore"`
	AllowAdminFrom           []string             `yaml:"allow_admin_from"`
	GroupAllowAdminFrom      []string             `yaml:"group_allow_admin_from"`
	UserAllowedCommands      []string             `yaml:"user_allowed_commands"`
	GroupUserAllowedCommands []string             `yaml:"group_user_allowed_commands"`

	RequireMention       bool     `yaml:"require_mention"`
	ThreadRequireMention bool     `yaml:"thread_require_mention"`
	MentionPatterns      []string `yaml:"mention_patterns" expand:"no"`
	FreeResponseChannels []string `yaml:"free_response_channels"`
	AllowedChannels      []string `yaml:"allowed_channels"`
	IgnoredChannels      []string `yaml:"ignored_channels"`

	ChannelPrompts      map[string]string `yaml:"channel_prompts"`
	ReplyToMode         string            `yaml:"reply_to_mode" enum:"first off all"`
	HomeChannel         string            `yaml:"home_channel"`
	HomeChannelThreadID string            `yaml:"home_channel_thread_id"`
}

// GroupRule replaces group_policy and require_mention in one chat.
type GroupRule struct {
	Policy         string   `yaml:"policy" enum:"allowlist open blacklist admin_only disabled|off"`
	Allowlist      []string `yaml:"allowlist"`
	Blacklist      []string `yaml:"blacklist"`
	RequireMention string   `yaml:"require_mention" enum:"on off"`
}

func defaultPlatform(requireMention bool) Platform {
	return Platform{Enabled: true, GroupPolicy: "allowlist", AllowBots: "none", ReplyToMode: "first", RequireMention: requireMention}
}

func defaultPlatforms() Platforms {
	return Platforms{
		Telegram: defaultTelegram(), Discord: defaultDiscord(), Slack: defaultSlack(), Feishu: defaultFeishu(),
		APIServer: defaultAPIServer(), Webhook: defaultWebhook(),
	}
}

// platformSpellings are the other places of a platform's keys. They may hold sections.
func platformSpellings() []spelling {
	list := []spelling{{"gateway.streaming.*", "streaming.*"}, {"gateway.api_server.*", "platforms.api_server.*"}}
	for _, name := range append(ChatPlatforms(), "api_server", "webhook") {
		for _, section := range []string{name + ".extra", name, "gateway.platforms." + name + ".extra", "gateway.platforms." + name, "platforms." + name + ".extra"} {
			list = append(list, spelling{section + ".*", "platforms." + name + ".*"})
		}
	}
	for _, pair := range [][2]string{
		{"allow_from", "allowed_users"}, {"group_allow_from", "group_allowed_users"}, {"allowed_chats", "allowed_channels"},
		{"free_response_chats", "free_response_channels"}, {"ignored_threads", "ignored_channels"}, {"strict_mention", "thread_require_mention"},
		{"admins", "allow_admin_from"}, {"default_group_policy", "group_policy"}, {"proxy_url", "proxy"},
	} {
		list = append(list, spelling{"platforms.*." + pair[0], "platforms.*." + pair[1]})
	}
	return list
}

// gatherPlatforms moves each platform's keys under platforms.NAME, and lays the variables over them.
func (l *loader) gatherPlatforms() {
	for _, section := range l.file.kids {
		if key := fold(section.key); l.file.at(key) == nil && (hasWord(chatPlatforms, key) || key == "platforms" || key == "gateway") {
			section.key = key
		}
	}
	for _, s := range platformSpellings() {
		for _, path := range l.file.match(split(s.other)) {
			if value := l.file.at(path...); path[len(path)-1] != "extra" || len(value.kids) > 0 {
				l.move(path, s.target(path))
			}
		}
	}
	for _, path := range l.file.match(split("platforms.*.home_channel")) { // upstream also writes a section
		if home := l.file.at(path...); home.kind == yaml.MappingNode && home.at("chat_id") != nil {
			if thread := home.at("thread_id"); !thread.blank() {
				l.file.put(under(path[:2], "home_channel_thread_id"), thread)
			}
			l.file.put(path, home.at("chat_id"))
		}
	}
}

// overridePlatforms applies the variables, and checks what the decoder cannot.
func (l *loader) overridePlatforms() {
	for platform := range keyFields(reflect.TypeFor[Platforms]()) {
		name := platform.Tag.Get("yaml")
		if !l.hasVariableOf(strings.ToUpper(name) + "_") {
			continue
		}
		override := func(variable, key string) {
			variable = strings.ToUpper(name + "_" + variable)
			if value := l.variable(variable); value != nil {
				value.from += " (" + variable + ")"
				l.file.put([]string{"platforms", name, key}, value)
			}
		}
		for _, s := range platformSpellings() {
			if other, isAlias := strings.CutPrefix(s.other, "platforms.*."); isAlias {
				override(other, strings.TrimPrefix(s.key, "platforms.*."))
			}
		}
		for field := range keyFields(platform.Type) {
			variable, key := field.Tag.Get("var"), field.Tag.Get("yaml")
			if variable == "" {
				variable = key
			}
			override(variable, key)
		}
	}
}

func (l *loader) hasVariableOf(prefix string) bool {
	return slices.ContainsFunc([]Env{l.Dotenv, l.Inherited, l.fileVars}, func(env Env) bool {
		for name := range env {
			if strings.HasPrefix(name, prefix) {
				return true
			}
		}
		return false
	})
}

func (l *loader) checkPlatforms() {
	for _, name := range ChatPlatforms() {
		settings, _ := l.Platforms.Chat(name)
		for _, pattern := range settings.MentionPatterns {
			if _, err := regexp.Compile(pattern); err != nil {
				path := []string{"platforms", name, "mention_patterns"}
				l.fault(path, l.file.at(path...), "holds one that is not a regular expression in RE2 syntax")
			}
		}
	}
}
