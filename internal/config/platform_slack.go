package config

// Slack is a Slack bot.
type Slack struct {
	Platform
	Token string `yaml:"token" var:"BOT_TOKEN"`
}

func defaultSlack() Slack { return Slack{Platform: defaultPlatform(true)} }
