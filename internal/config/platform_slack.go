package config

// Slack is a Slack app in Socket Mode.
type Slack struct {
	Platform
	Token          string `yaml:"token" var:"BOT_TOKEN"` // one for each workspace, with commas between
	AppToken       string `yaml:"app_token"`
	ReplyInThread  bool   `yaml:"reply_in_thread"`
	ReplyBroadcast bool   `yaml:"reply_broadcast"`
}

func defaultSlack() Slack { return Slack{Platform: defaultPlatform(true), ReplyInThread: true} }
