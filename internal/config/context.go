package config

import (
	"encoding/json"
	"errors"
	"fmt"
)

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

// Skills says where else skills are, which are off, and what settings they get.
type Skills struct {
	ExternalDirs     []string            `yaml:"external_dirs"`
	Disabled         []string            `yaml:"disabled"`
	PlatformDisabled map[string][]string `yaml:"platform_disabled"`
	Config           json.RawMessage     `yaml:"config"`
}

// Passable returns the value of a variable that commands may be given, or says why there is none.
func (c *Config) Passable(name string) (string, error) {
	value := c.Var(name)
	if value == "" {
		return "", fmt.Errorf("it is not set; the user can run `hermes config set %s`", name)
	}
	if c.UsesCredential(name, value) {
		return "", errors.New("it is a credential that Hermes itself uses, which no command gets")
	}
	return value, nil
}
