package config

import (
	"encoding/json"
	"reflect"
	"time"
)

// Settings is config.yaml over the defaults. It holds only keys that have an effect.
//
// To add a setting, add a field here and its value to Defaults. Its tags are:
//
//	yaml:"name"     the key
//	enum:"a b|c"    the allowed words, in any case; c is another spelling of b
//	min:"1"         the least number allowed; 0 without the tag
//	max:"1"         the greatest
//	env:"NAME"      the variable that is read when config.yaml is silent
//	expand:"no"     ${NAME} in the value is text, as in a shell command
type Settings struct {
	Model               Model                     `yaml:"model"`
	CustomProviders     []CustomProvider          `yaml:"custom_providers"`
	Providers           map[string]CustomProvider `yaml:"providers"`
	FallbackProviders   []OtherModel              `yaml:"fallback_providers"`
	FallbackModel       OtherModel                `yaml:"fallback_model"`
	ModelAliases        map[string]OtherModel     `yaml:"model_aliases"`
	PoolStrategies      map[string]string         `yaml:"credential_pool_strategies" enum:"fill_first round_robin least_used random"`
	ProviderRouting     json.RawMessage           `yaml:"provider_routing"`
	PromptCaching       PromptCaching             `yaml:"prompt_caching"`
	Pricing             map[string]Price          `yaml:"pricing"`
	Budgets             Budgets                   `yaml:"budgets"`
	QuickCommands       map[string]QuickCommand   `yaml:"quick_commands"`
	Personalities       map[string]Personality    `yaml:"personalities"`
	Auxiliary           Auxiliary                 `yaml:"auxiliary"`
	Agent               Agent                     `yaml:"agent"`
	Terminal            Terminal                  `yaml:"terminal"`
	Tools               Tools                     `yaml:"tools"`
	CodeExecution       CodeExecution             `yaml:"code_execution"`
	Checkpoints         Checkpoints               `yaml:"checkpoints"`
	Compression         Compression               `yaml:"compression"`
	Memory              Memory                    `yaml:"memory"`
	Skills              Skills                    `yaml:"skills"`
	Team                Team                      `yaml:"team"`
	Platforms           Platforms                 `yaml:"platforms"`
	Approvals           Approvals                 `yaml:"approvals"`
	CommandAllowlist    []string                  `yaml:"command_allowlist" expand:"no"`
	Security            Security                  `yaml:"security"`
	Audit               Audit                     `yaml:"audit"`
	Boundary            Boundary                  `yaml:"boundary"`
	MCPServers          map[string]MCPServer      `yaml:"mcp_servers"`
	Toolsets            []string                  `yaml:"toolsets"`
	PlatformToolsets    map[string][]string       `yaml:"platform_toolsets"`
	CustomToolsets      map[string][]string       `yaml:"custom_toolsets"`
	ContextFileMaxChars int                       `yaml:"context_file_max_chars" min:"1"`
	FileReadMaxChars    int                       `yaml:"file_read_max_chars" min:"1"`
	ToolOutput          ToolOutput                `yaml:"tool_output"`
	Clarify             Clarify                   `yaml:"clarify"`
	Logging             Logging                   `yaml:"logging"`
	Timezone            string                    `yaml:"timezone" env:"HERMES_TIMEZONE"`

	Updates         Updates `yaml:"updates"`
	Hooks           Hooks   `yaml:"hooks"`
	HooksAutoAccept bool    `yaml:"hooks_auto_accept"`
	Plugins         Plugins `yaml:"plugins"`

	Web      Web      `yaml:"web"`
	Browser  Browser  `yaml:"browser"`
	ImageGen ImageGen `yaml:"image_gen"`
	STT      Voice    `yaml:"stt"`
	TTS      Speech   `yaml:"tts"`

	Cron       Cron       `yaml:"cron"`
	Delegation Delegation `yaml:"delegation"`
	Goals      Goals      `yaml:"goals"`
	Kanban     Kanban     `yaml:"kanban"`
	Curator    Curator    `yaml:"curator"`

	Dashboard Dashboard `yaml:"dashboard"`

	Gateway                Gateway      `yaml:"gateway"`
	SessionReset           SessionReset `yaml:"session_reset"`
	Streaming              Streaming    `yaml:"streaming"`
	Display                Display      `yaml:"display"`
	GroupSessionsPerUser   bool         `yaml:"group_sessions_per_user"`
	ThreadSessionsPerUser  bool         `yaml:"thread_sessions_per_user"`
	UnauthorizedDMBehavior string       `yaml:"unauthorized_dm_behavior" enum:"pair ignore"`
	MaxConcurrentSessions  int          `yaml:"max_concurrent_sessions"`
}

// Seconds is a duration as config.yaml spells it.
type Seconds float64

// Duration converts s.
func (s Seconds) Duration() time.Duration { return time.Duration(float64(s) * float64(time.Second)) }

// Model chooses the main model.
type Model struct {
	Default        string            `yaml:"default" env:"HERMES_INFERENCE_MODEL"`
	Provider       string            `yaml:"provider"`
	BaseURL        string            `yaml:"base_url"`
	APIKey         string            `yaml:"api_key"`
	APIMode        string            `yaml:"api_mode" enum:"chat_completions anthropic_messages codex_responses bedrock_converse"`
	MaxTokens      int               `yaml:"max_tokens"`
	Aliases        map[string]string `yaml:"aliases"`
	ContextLength  int               `yaml:"context_length"`
	Proxy          string            `yaml:"proxy"`
	SupportsVision string            `yaml:"supports_vision" enum:"on off"`
}

// CustomProvider is an endpoint that the user named, or their settings for a built-in one.
type CustomProvider struct {
	Name           string                 `yaml:"name"`
	BaseURL        string                 `yaml:"base_url"`
	APIKey         string                 `yaml:"api_key"`
	KeyEnv         string                 `yaml:"key_env"`
	APIMode        string                 `yaml:"api_mode" enum:"chat_completions anthropic_messages codex_responses bedrock_converse"`
	Model          string                 `yaml:"model"`
	Proxy          string                 `yaml:"proxy"`
	ExtraBody      json.RawMessage        `yaml:"extra_body"` // a JSON object merged into each request
	RequestTimeout Seconds                `yaml:"request_timeout_seconds"`
	StaleTimeout   Seconds                `yaml:"stale_timeout_seconds"`
	ContextLength  int                    `yaml:"context_length"`
	Models         map[string]ServedModel `yaml:"models"`
}

// Auxiliary picks the models for side tasks.
type Auxiliary struct {
	TitleGeneration SideModel `yaml:"title_generation"`
	Approval        SideModel `yaml:"approval"`
	Compression     SideModel `yaml:"compression"`
	Vision          SideModel `yaml:"vision"`
	GoalJudge       SideModel `yaml:"goal_judge"`
	Curator         SideModel `yaml:"curator"`
}

// SideTasks names the keys of Auxiliary.
func SideTasks() (tasks []string) {
	for field := range keyFields(reflect.TypeFor[Auxiliary]()) {
		tasks = append(tasks, field.Tag.Get("yaml"))
	}
	return tasks
}

// For returns the model of one of SideTasks.
func (a Auxiliary) For(task string) SideModel {
	field, _ := fieldNamed(reflect.TypeOf(a), task)
	return reflect.ValueOf(a).FieldByIndex(field.Index).Interface().(SideModel)
}

// SideModel is the model for one side task. What it leaves blank is the main model's.
type SideModel struct {
	Provider      string          `yaml:"provider"`
	Model         string          `yaml:"model"`
	BaseURL       string          `yaml:"base_url"`
	APIKey        string          `yaml:"api_key"`
	Timeout       Seconds         `yaml:"timeout"`
	ContextLength int             `yaml:"context_length"`
	ExtraBody     json.RawMessage `yaml:"extra_body"`
	FallbackChain []OtherModel    `yaml:"fallback_chain"`
}

// Named reports whether the user has chosen another model than the main one.
func (s SideModel) Named() bool {
	return s.Model != "" || s.BaseURL != "" || s.Provider != "" && s.Provider != "auto" && s.Provider != "main"
}

// Agent bounds a turn.
type Agent struct {
	MaxTurns            int                    `yaml:"max_turns" min:"1" env:"HERMES_MAX_ITERATIONS"`
	APIMaxRetries       int                    `yaml:"api_max_retries"`
	ReasoningEffort     string                 `yaml:"reasoning_effort" enum:"none|off minimal low medium high xhigh max|ultra"`
	DisabledToolsets    []string               `yaml:"disabled_toolsets"`
	Personalities       map[string]Personality `yaml:"personalities"`
	Workdir             string                 `yaml:"workdir"`
	ImageInputMode      string                 `yaml:"image_input_mode" enum:"auto native text"`
	RestartDrainTimeout Seconds                `yaml:"restart_drain_timeout"`
}

// ToolOutput bounds what one call hands to the model.
type ToolOutput struct {
	MaxBytes      int `yaml:"max_bytes" min:"1"`
	MaxLines      int `yaml:"max_lines" min:"1"`
	MaxLineLength int `yaml:"max_line_length" min:"1"`
}

// Updates says where releases are, and who signs them.
type Updates struct {
	URL       string `yaml:"url"`
	PublicKey string `yaml:"public_key"`
}

// Clarify bounds the wait for an answer to the model's question.
type Clarify struct {
	Timeout Seconds `yaml:"timeout"`
}

// Logging sets the level and the rotation of agent.log.
type Logging struct {
	Level       string `yaml:"level" enum:"DEBUG INFO WARNING|warn ERROR CRITICAL"`
	MaxSizeMB   int    `yaml:"max_size_mb" min:"1"`
	BackupCount int    `yaml:"backup_count"`
}

// Defaults returns the settings of a home with no config.yaml.
func Defaults() Settings {
	return Settings{
		Model:                  Model{Provider: "auto"},
		Auxiliary:              Auxiliary{TitleGeneration: SideModel{Timeout: 30}, Approval: SideModel{Timeout: 30}, Compression: SideModel{Timeout: 120}, GoalJudge: SideModel{Timeout: 60}, Vision: SideModel{Timeout: 120}, Curator: SideModel{Timeout: 600}},
		Approvals:              Approvals{Mode: "manual", CronMode: "deny", Timeout: 60},
		Security:               Security{RedactSecrets: true, OSVURL: "https://api.osv.dev", TirithEnabled: true, TirithPath: "tirith", TirithTimeout: 5, TirithFailOpen: true, WebsiteBlocklist: Blocklist{Enabled: true}},
		STT:                    Voice{Enabled: true},
		TTS:                    Speech{Voice: Voice{Enabled: true}, Speed: 1},
		CodeExecution:          CodeExecution{Mode: "project", Timeout: 300, MaxToolCalls: 50},
		Checkpoints:            Checkpoints{MaxSnapshots: 20, MaxTotalSizeMB: 500, MaxFileSizeMB: 10, AutoPrune: true, RetentionDays: 7, DeleteOrphans: true, MinIntervalHours: 24},
		Compression:            Compression{Enabled: true, Threshold: 0.5, TargetRatio: 0.2, ProtectLastN: 20, ProtectFirstN: 3},
		Memory:                 Memory{MemoryEnabled: true, UserProfileEnabled: true, MemoryCharLimit: 2200, UserCharLimit: 1375, NudgeInterval: 10},
		Team:                   defaultTeam(),
		Budgets:                Budgets{MemberDailyTokens: 2_000_000, JobTokens: 2_000_000},
		Cron:                   Cron{Timeout: 1800, ScriptTimeout: 120, MaxParallelJobs: 16, OutputRetention: 50, WrapResponse: true},
		Delegation:             Delegation{MaxIterations: 50, MaxConcurrentChildren: 3, MaxSpawnDepth: 1},
		Goals:                  Goals{MaxTurns: 20},
		Kanban:                 defaultKanban(),
		Curator:                defaultCurator(),
		Browser:                Browser{InactivityTimeout: 120, CommandTimeout: 30, MaxOpen: 4, DialogPolicy: "must_respond"},
		Dashboard:              defaultDashboard(),
		SessionReset:           SessionReset{Mode: "both", IdleMinutes: 1440, AtHour: 4, Notify: true},
		Streaming:              Streaming{EditInterval: 1.5},
		Display:                Display{Language: "en", BusyInputMode: "interrupt", BusyAckEnabled: true, InterimAssistantMessages: true, Interface: "cli", Theme: "auto"},
		GroupSessionsPerUser:   true,
		UnauthorizedDMBehavior: "pair",
		Platforms:              defaultPlatforms(),
		PromptCaching:          PromptCaching{CacheTTL: "5m"},
		Audit:                  Audit{RetentionDays: 365},
		Agent:                  Agent{MaxTurns: 90, APIMaxRetries: 3, RestartDrainTimeout: 60},
		Terminal:               Terminal{Host: defaultHost("local"), Sandbox: "off", Timeout: 180},
		ContextFileMaxChars:    20_000,
		FileReadMaxChars:       100_000,
		ToolOutput:             ToolOutput{MaxBytes: 50_000, MaxLines: 2000, MaxLineLength: 2000},
		Clarify:                Clarify{Timeout: 120},
		Logging:                Logging{Level: "INFO", MaxSizeMB: 5, BackupCount: 3},
		Toolsets:               []string{"hermes-cli"},
	}
}
