package config

// Compression says when and how far a long conversation is shortened.
type Compression struct {
	Enabled       bool    `yaml:"enabled"`
	Threshold     float64 `yaml:"threshold" min:"0.01" max:"0.95"`
	TargetRatio   float64 `yaml:"target_ratio" max:"1"`
	ProtectLastN  int     `yaml:"protect_last_n"`
	ProtectFirstN int     `yaml:"protect_first_n"`
}

// Memory switches on and bounds the notes that sessions start with.
type Memory struct {
	MemoryEnabled      bool `yaml:"memory_enabled"`
	UserProfileEnabled bool `yaml:"user_profile_enabled"`
	MemoryCharLimit    int  `yaml:"memory_char_limit" min:"1"`
	UserCharLimit      int  `yaml:"user_char_limit" min:"1"`
	NudgeInterval      int  `yaml:"nudge_interval"`
}

// Team says what members, as opposed to admins, may do.
type Team struct {
	History string `yaml:"history" enum:"own shared"`
}
