package config

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// LeftOut stands for a secret in an export. It is a plain word wherever it lands in YAML, JSON or a script.
const LeftOut = "SECRET-LEFT-OUT"

// WithoutSecrets returns config.yaml without its credentials, also those too short to be looked for elsewhere.
func (c *Config) WithoutSecrets() string {
	text := c.source
	for _, secret := range c.Secrets() {
		text = strings.ReplaceAll(text, secret, LeftOut)
	}
	lines := slices.Collect(strings.Lines(text))
	c.file.walk(nil, func(path []string, n *node) {
		if n.kind != yaml.ScalarNode || n.from != "" || n.line < 1 || n.line > len(lines) || len(path) == 0 {
			return
		}
		for _, secret := range secretsIn(path[len(path)-1], n.text) {
			if line := lines[n.line-1]; len(secret) < minSecretLength && strings.Contains(line, secret) {
				at := strings.LastIndex(line, secret)
				lines[n.line-1] = line[:at] + LeftOut + line[at+len(secret):]
			}
		}
	})
	return strings.Join(lines, "")
}

// Adopt makes a folder on the same file system a new profile.
func (p Profiles) Adopt(dir, name string, isCommand func(string) bool) (Home, error) {
	home, err := p.vacant(name, isCommand)
	if err != nil {
		return home, err
	}
	return home, cmp.Or(os.MkdirAll(filepath.Dir(home.Dir), 0o700), os.Rename(dir, home.Dir))
}

// Essentials are the entries of a home, beside its databases, that are small and hard to make again.
func Essentials() []string {
	return []string{"config.yaml", ".env", "auth.json", "SOUL.md", "memories", "cron/jobs.json", "sessions/sessions.json",
		"pairing", "platforms/pairing", "webhook_subscriptions.json", "shell-hooks-allowlist.json", activeProfileFile}
}

// CopyEssentials copies those of a home into dir.
func (h Home) CopyEssentials(dir string) error {
	for _, name := range Essentials() {
		target := Home{Dir: dir}.Path(name)
		if _, err := os.Stat(h.Path(name)); err == nil {
			if err := cmp.Or(os.MkdirAll(filepath.Dir(target), 0o700), copyPrivately(h.Path(name), target, nil)); err != nil {
				return err
			}
		}
	}
	return nil
}
