package config

// APIServer is the OpenAI-compatible API.
type APIServer struct {
	Enabled bool   `yaml:"enabled"`
	Host    string `yaml:"host"`
	Port    int    `yaml:"port" min:"1" max:"65535"`
	Key     string `yaml:"key"`
}

func defaultAPIServer() APIServer { return APIServer{Host: "127.0.0.1", Port: 8642} }
