package config

// Feishu is an app on Feishu or Lark.
type Feishu struct {
	Platform
	AppID          string `yaml:"app_id"`
	AppSecret      string `yaml:"app_secret"`
	Domain         string `yaml:"domain" enum:"feishu lark"`
	ConnectionMode string `yaml:"connection_mode" enum:"websocket webhook"`
	BotOpenID      string `yaml:"bot_open_id"`

	WebhookHost       string `yaml:"webhook_host"`
	WebhookPort       int    `yaml:"webhook_port" min:"1" max:"65535"`
	WebhookPath       string `yaml:"webhook_path"`
	WebhookRateLimit  int    `yaml:"webhook_rate_limit" min:"1"` // events a minute
	EncryptKey        string `yaml:"encrypt_key"`
	VerificationToken string `yaml:"verification_token"`
}

func defaultFeishu() Feishu {
	return Feishu{
		Platform: defaultPlatform(true), Domain: "feishu", ConnectionMode: "websocket",
		WebhookHost: "127.0.0.1", WebhookPort: 8765, WebhookPath: "/feishu/webhook", WebhookRateLimit: 120,
	}
}
