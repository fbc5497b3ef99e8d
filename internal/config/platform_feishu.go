package config

// Feishu is an app on Feishu or Lark.
type Feishu struct {
	Platform
	AppID     string `yaml:"app_id"`
	AppSecret string `yaml:"app_secret"`
}

func defaultFeishu() Feishu { return Feishu{Platform: defaultPlatform(true)} }
