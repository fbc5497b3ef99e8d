package config

// APIServer is the OpenAI-compatible API. A limit of 0 is none.
type APIServer struct {
	Enabled     string   `yaml:"enabled" enum:"on|1 off|0"` // blank leaves it to Key
	Host        string   `yaml:"host"`
	Port        int      `yaml:"port" min:"1" max:"65535"`
	Key         string   `yaml:"key"`
	ModelName   string   `yaml:"model_name"`
	CORSOrigins []string `yaml:"cors_origins"`

	MaxBody                 Megabytes `yaml:"max_body" min:"1"`
	MaxConcurrentRuns       int       `yaml:"max_concurrent_runs"`
	RequestsPerMinute       int       `yaml:"requests_per_minute"`
	MemberRequestsPerMinute int       `yaml:"member_requests_per_minute"`
	ResponseRetentionDays   int       `yaml:"response_retention_days" min:"1" max:"36500"`
}

// On reports whether the API is wanted. As upstream has it, a key is enough.
func (a APIServer) On() bool { return a.Enabled == "on" || a.Enabled == "" && a.Key != "" }

func defaultAPIServer() APIServer {
	return APIServer{
		Host: "127.0.0.1", Port: 8642, MaxBody: 32, MaxConcurrentRuns: 1000,
		RequestsPerMinute: 300_000, MemberRequestsPerMinute: 120, ResponseRetentionDays: 30,
	}
}
