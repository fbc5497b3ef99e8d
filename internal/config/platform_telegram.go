package config

// Telegram is a Telegram bot.
type Telegram struct {
	Platform
	Token string `yaml:"token" var:"BOT_TOKEN"`
}

func defaultTelegram() Telegram { return Telegram{Platform: defaultPlatform(false)} }
