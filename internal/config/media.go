package config

// MediaService is an OpenAI-compatible endpoint for pictures or sound.
type MediaService struct {
	BaseURL string  `yaml:"base_url"`
	APIKey  string  `yaml:"api_key"`
	Model   string  `yaml:"model"`
	Speaker string  `yaml:"voice"`
	Proxy   string  `yaml:"proxy"`
	Price   float64 `yaml:"price_usd"` // of a picture, of a million characters spoken, or of a note transcribed
}

// ImageGen makes pictures. It is off without a model.
type ImageGen struct {
	MediaService
	Provider string `yaml:"provider"`
}

// Voice turns speech into text, or text into speech. It is off unless it names a command or a provider that we have.
type Voice struct {
	MediaService
	Enabled  bool   `yaml:"enabled"`
	Provider string `yaml:"provider"`
	Command  string `yaml:"command" expand:"no"`
	// OpenAI is where the Python Hermes has the settings for that provider.
	OpenAI MediaService `yaml:"openai"`
}

// Speech is Voice for speaking.
type Speech struct {
	Voice
	Speed  float64 `yaml:"speed" min:"0.25" max:"4"`
	Format string  `yaml:"format" enum:"opus|ogg mp3 wav"`
	Player string  `yaml:"player" expand:"no"`
}
