package config

// Cron bounds scheduled jobs.
type Cron struct {
	Timeout         Seconds `yaml:"timeout" min:"0.1" env:"HERMES_CRON_TIMEOUT"`
	ScriptTimeout   Seconds `yaml:"script_timeout_seconds" min:"0.1"`
	MaxParallelJobs int     `yaml:"max_parallel_jobs" min:"1" env:"HERMES_CRON_MAX_PARALLEL"`
	OutputRetention int     `yaml:"output_retention" min:"1"`
	WrapResponse    bool    `yaml:"wrap_response"`
	Model           string  `yaml:"model"`
}

// Delegation bounds sub-agents, and may give them a model of their own.
type Delegation struct {
	OtherModel
	MaxIterations         int     `yaml:"max_iterations" min:"1"`
	MaxConcurrentChildren int     `yaml:"max_concurrent_children" min:"1"`
	MaxSpawnDepth         int     `yaml:"max_spawn_depth" min:"1" max:"4"`
	ChildTimeout          Seconds `yaml:"child_timeout_seconds"`
}

// Goals bounds /goal.
type Goals struct {
	MaxTurns int `yaml:"max_turns" min:"1"`
}
