package config

// Discord is a Discord bot.
type Discord struct {
	Platform
	Token                string   `yaml:"token" var:"BOT_TOKEN"`
	AutoThread           bool     `yaml:"auto_thread"`
	NoThreadChannels     []string `yaml:"no_thread_channels"`
	Reactions            bool     `yaml:"reactions"`
	AllowMentionEveryone bool     `yaml:"allow_mention_everyone"`
	AllowMentionRoles    bool     `yaml:"allow_mention_roles"`
	MaxAttachmentBytes   int      `yaml:"max_attachment_bytes" min:"0"`
}

func defaultDiscord() Discord {
	return Discord{Platform: defaultPlatform(true), AutoThread: true, Reactions: true, MaxAttachmentBytes: 32 << 20}
}
