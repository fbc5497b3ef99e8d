package config

// Telegram is a Telegram bot.
type Telegram struct {
	Platform
	Token               string `yaml:"token" var:"BOT_TOKEN"`
	BaseFileURL         string `yaml:"base_file_url"`
	Reactions           bool   `yaml:"reactions"`
	DisableLinkPreviews bool   `yaml:"disable_link_previews"`

	WebhookURL    string `yaml:"webhook_url"`
	WebhookSecret string `yaml:"webhook_secret"`
	WebhookHost   string `yaml:"webhook_host"`
	WebhookPort   int    `yaml:"webhook_port" min:"1" max:"65535"`
}

func defaultTelegram() Telegram {
	return Telegram{Platform: defaultPlatform(false), WebhookHost: "0.0.0.0", WebhookPort: 8443}
}
