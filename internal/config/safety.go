package config

import (
	"strconv"

	"go.yaml.in/yaml/v4"
)

// Approvals says what happens to a risky action.
type Approvals struct {
	Mode              string   `yaml:"mode" enum:"manual smart|auto off always"`
	Timeout           Seconds  `yaml:"timeout" min:"1"`
	GatewayTimeout    Seconds  `yaml:"gateway_timeout"`
	CronMode          string   `yaml:"cron_mode" enum:"deny approve"`
	HardlineBlocklist []string `yaml:"hardline_blocklist" expand:"no"`
	Deny              []string `yaml:"deny" expand:"no"`
}

// Security switches the masking of secrets and the outside command scanner.
type Security struct {
	RedactSecrets    bool      `yaml:"redact_secrets" env:"HERMES_REDACT_SECRETS"`
	AllowPrivateURLs bool      `yaml:"allow_private_urls" env:"HERMES_ALLOW_PRIVATE_URLS"`
	PublicNetworks   []string  `yaml:"public_networks"`
	WebsiteBlocklist Blocklist `yaml:"website_blocklist"`
	AckedAdvisories  []string  `yaml:"acked_advisories"`
	OSVURL           string    `yaml:"osv_url" env:"HERMES_OSV_URL"`
	TirithEnabled    bool      `yaml:"tirith_enabled" env:"TIRITH_ENABLED"`
	TirithPath       string    `yaml:"tirith_path" env:"TIRITH_BIN"`
	TirithTimeout    Seconds   `yaml:"tirith_timeout" env:"TIRITH_TIMEOUT"`
	TirithFailOpen   bool      `yaml:"tirith_fail_open" env:"TIRITH_FAIL_OPEN"`
}

// Audit says how long audit rows are kept; 0 is for ever.
type Audit struct {
	RetentionDays int `yaml:"retention_days"`
}

// Boundary lists the paths that `hermes boundary` expects the tools to reach, and not to.
type Boundary struct {
	Allow []string `yaml:"allow"`
	Deny  []string `yaml:"deny"`
}

// SwitchedOn reads a variable that is a switch, such as HERMES_YOLO_MODE.
func SwitchedOn(value string) bool {
	on, _ := parseBool(value)
	return on || value == "1"
}

// AddGrant appends an entry to command_allowlist.
func AddGrant(home Home, inherited Env, entry string) error {
	path := []string{"command_allowlist"}
	_, err := edit(home, inherited, path, true, func(e *editor) error {
		doc, err := openDocument(e.file)
		if err != nil {
			return err
		}
		list := doc.value(path)
		if list != nil && list.Kind == yaml.SequenceNode && len(list.Content) > 0 {
			e.file, err = doc.set(under(path, strconv.Itoa(len(list.Content))), textNode(entry))
			return err
		}
		// The list may be missing, or be written as one string.
		c, _, err := interpret(home, inherited, e.file, e.dotenv)
		if err != nil {
			return err
		}
		list = &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range append(c.CommandAllowlist, entry) {
			list.Content = append(list.Content, textNode(item))
		}
		e.file, err = doc.set(path, list)
		return err
	})
	return err
}
