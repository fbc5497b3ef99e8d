package config

// Discord is a Discord bot.
type Discord struct {
	Platform
	Token string `yaml:"token" var:"BOT_TOKEN"`
}

func defaultDiscord() Discord { return Discord{Platform: defaultPlatform(true)} }
