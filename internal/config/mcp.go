package config

import (
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
)

// MCPServer is a program to start, or an address to call.
type MCPServer struct {
	Command string            `yaml:"command"`
	Args    []string          `yaml:"args"`
	Env     map[string]string `yaml:"env"`
	Cwd     string            `yaml:"cwd"`

	URL        string            `yaml:"url"`
	Transport  string            `yaml:"transport" enum:"stdio http|streamable_http sse"`
	Headers    map[string]string `yaml:"headers"`
	Auth       string            `yaml:"auth" enum:"oauth header none|off"`
	OAuth      MCPOAuth          `yaml:"oauth"`
	SSLVerify  string            `yaml:"ssl_verify"` // true, false, or a file of certificates
	ClientCert string            `yaml:"client_cert"`
	ClientKey  string            `yaml:"client_key"`

	Enabled        bool     `yaml:"enabled"`
	Timeout        Seconds  `yaml:"timeout" min:"1"`
	ConnectTimeout Seconds  `yaml:"connect_timeout" min:"1"`
	Parallel       bool     `yaml:"supports_parallel_tool_calls"`
	Resources      bool     `yaml:"resources"`
	Prompts        bool     `yaml:"prompts"`
	Tools          MCPTools `yaml:"tools"`
}

// MCPOAuth is for a server that does not register clients by itself.
type MCPOAuth struct {
	ClientID     string `yaml:"client_id"`
	ClientSecret string `yaml:"client_secret"`
	Scope        string `yaml:"scope"`
	RedirectPort int    `yaml:"redirect_port" max:"65535"`
}

// MCPTools filters what a server offers. An Include that is not nil decides alone.
type MCPTools struct {
	Include   []string `yaml:"include"`
	Exclude   []string `yaml:"exclude"`
	Resources bool     `yaml:"resources"`
	Prompts   bool     `yaml:"prompts"`
}

// DefaultMCPServer is a server before its own settings.
func DefaultMCPServer() MCPServer {
	return MCPServer{Enabled: true, Timeout: 300, ConnectTimeout: 60, SSLVerify: "true"}
}

// Certificates reads ssl_verify: whether to verify, and against which file if not the system's.
func (s MCPServer) Certificates() (verify bool, file string) {
	if verify, isSwitch := parseBool(s.SSLVerify); isSwitch {
		return verify, ""
	}
	return true, s.SSLVerify
}

// MCPName spells a server's or a tool's name as it stands in mcp_SERVER_TOOL.
func MCPName(name string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r > '~' {
			return r
		}
		return '_'
	}, name)
}

// MCPToolset names the toolset of a server.
func MCPToolset(server string) string {
	return "mcp-" + strings.ToLower(strings.Join(strings.Fields(server), "-"))
}

// MCPNames returns the names of the servers, switched on or not, in order.
func (s Settings) MCPNames() []string { return slices.Sorted(maps.Keys(s.MCPServers)) }

// twinOf returns the first server whose tools would have the same names as this one's, or "".
func (s Settings) twinOf(name string) string {
	for _, other := range s.MCPNames() {
		if strings.EqualFold(MCPName(other), MCPName(name)) {
			return other
		}
	}
	return ""
}

func (l *loader) checkMCP() {
	for _, name := range l.MCPNames() {
		server := l.MCPServers[name]
		fault := func(text string, keys ...string) {
			at := append([]string{"mcp_servers", name}, keys...)
			l.fault(at, l.file.at(at...), text)
		}
		address, err := url.Parse(server.URL)
		switch twin := l.twinOf(name); {
		case twin != name:
			fault("would give its tools the same names as " + twin + " does; rename one of them")
		case server.Command != "" && server.URL != "":
			fault("has both a command and a url; keep one of them")
		case server.URL != "" && !strings.Contains(server.URL, "${") && (err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https"):
			fault("must start with http:// or https://", "url")
		}
		if section := l.file.at("mcp_servers", name); section != nil {
			for _, kid := range section.kids {
				if remedy := foreignMCPLimit(kid); remedy != "" {
					fault(remedy, kid.key)
				}
			}
		}
		if slices.ContainsFunc(slices.Concat(server.Tools.Include, server.Tools.Exclude), func(pattern string) bool {
			_, err := path.Match(pattern, "")
			return err != nil
		}) {
			fault("has a name with an unfinished [ or \\", "tools")
		}
	}
}

// foreignMCPLimit says what to write in place of a limit as other MCP clients spell it, which would not hold here.
func foreignMCPLimit(n *node) string {
	switch key := strings.ReplaceAll(strings.ToLower(MCPName(n.key)), "_", ""); key {
	case "include", "exclude":
		return "filters nothing here; indent it under tools:"
	case "includetools", "allowedtools", "enabledtools":
		return "filters nothing here; write tools: {include: [...]}"
	case "excludetools", "disabledtools", "blockedtools":
		if n.text != "" || len(n.kids) > 0 {
			return "filters nothing here; write tools: {exclude: [...]}"
		}
	case "disabled":
		if off, _ := parseBool(n.text); off {
			return "does not switch the server off; write enabled: false"
		}
	}
	return ""
}

// AddMCPServer adds a server for one session, before its profile is opened. It reports false if the
// profile has its own of that name, whose filters must hold.
func (c *Config) AddMCPServer(name string, server MCPServer) bool {
	if c.twinOf(name) != "" {
		return false
	}
	with := func(servers map[string]MCPServer) map[string]MCPServer {
		all := map[string]MCPServer{name: server}
		maps.Copy(all, servers)
		return all
	}
	c.MCPServers, c.addedServers = with(c.MCPServers), with(c.addedServers)
	c.otherSecrets = append(slices.Clip(c.otherSecrets), secretsIn("url", server.URL)...)
	for _, pairs := range []map[string]string{server.Env, server.Headers} {
		for key, value := range pairs {
			c.otherSecrets = append(c.otherSecrets, secretsIn(key, value)...)
		}
	}
	return true
}

// ReloadMCP returns the same settings, with the MCP servers that the files have now.
func (c *Config) ReloadMCP() (*Config, error) {
	fresh, err := c.Reload()
	if err != nil {
		return nil, err
	}
	next := *c
	next.MCPServers, next.addedServers, next.otherSecrets = fresh.MCPServers, nil, fresh.Secrets()
	for name, server := range c.addedServers {
		next.AddMCPServer(name, server)
	}
	return &next, nil
}
