package config

// Curator says when unused skills are marked and archived.
type Curator struct {
	Enabled          bool    `yaml:"enabled"`
	IntervalHours    float64 `yaml:"interval_hours" min:"1" max:"876000"`
	MinIdleHours     float64 `yaml:"min_idle_hours" max:"876000"`
	StaleAfterDays   int     `yaml:"stale_after_days" min:"1" max:"36500"`
	ArchiveAfterDays int     `yaml:"archive_after_days" min:"1" max:"36500"`
	Consolidate      bool    `yaml:"consolidate"`
	PruneBuiltins    bool    `yaml:"prune_builtins"`
	Backup           Backups `yaml:"backup"`
}

// Backups bounds the copies of the skills folder.
type Backups struct {
	Enabled bool `yaml:"enabled"`
	Keep    int  `yaml:"keep" min:"1"`
}

func defaultCurator() Curator {
	return Curator{Enabled: true, IntervalHours: 168, MinIdleHours: 2, StaleAfterDays: 30, ArchiveAfterDays: 90, PruneBuiltins: true, Backup: Backups{Enabled: true, Keep: 5}}
}
