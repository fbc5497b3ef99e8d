package config

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Web picks the search service, and the proxy for it and for fetches.
type Web struct {
	Backend       string `yaml:"backend"`
	SearchBackend string `yaml:"search_backend"`
	Proxy         string `yaml:"proxy"`
}

// Browser says which one the browser tools drive, and for how long.
type Browser struct {
	CDPURL            string  `yaml:"cdp_url" env:"BROWSER_CDP_URL"`
	Executable        string  `yaml:"executable_path"`
	InactivityTimeout Seconds `yaml:"inactivity_timeout" min:"0.1" env:"BROWSER_INACTIVITY_TIMEOUT"`
	CommandTimeout    Seconds `yaml:"command_timeout" min:"0.1"`
	MaxOpen           int     `yaml:"max_open" min:"1"`
	DialogPolicy      string  `yaml:"dialog_policy" enum:"must_respond auto_dismiss auto_accept"`
}

// Blocklist names sites that no tool fetches. A list that is given counts unless it is switched off.
type Blocklist struct {
	Enabled     bool     `yaml:"enabled"`
	Domains     []string `yaml:"domains"`
	SharedFiles []string `yaml:"shared_files"`
}

func parsePrefix(text string) (netip.Prefix, error) {
	if ip, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(ip, ip.BitLen()), nil
	}
	return netip.ParsePrefix(text)
}

// PublicPrefixes parses PublicNetworks.
func (s Security) PublicPrefixes() (prefixes []netip.Prefix) {
	for _, text := range s.PublicNetworks {
		if prefix, err := parsePrefix(text); err == nil {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}

func (l *loader) checkNetworks() {
	if path := split("security.public_networks"); len(l.Security.PublicPrefixes()) < len(l.Security.PublicNetworks) {
		l.fault(path, l.file.at(path...), "must be ranges such as 198.18.0.0/15")
	}
}

// BlockedSites reads the blocklist, with its files as they are now. One that cannot be read is an error, or it would block nothing.
func (c *Config) BlockedSites() ([]string, error) {
	list := c.Security.WebsiteBlocklist
	if !list.Enabled {
		return nil, nil
	}
	rules := slices.Clone(list.Domains)
	for _, path := range list.SharedFiles {
		if path = ExpandHome(c.Inherited, path); !filepath.IsAbs(path) {
			path = c.Home.Path(path)
		}
		file, err := readText(path)
		if err == nil {
			_, err = os.Stat(path)
		}
		if err != nil {
			return nil, fmt.Errorf("nothing is fetched while a file of security.website_blocklist cannot be read: %w", err)
		}
		for line := range strings.Lines(file.text) {
			if rule, _, _ := strings.Cut(line, "#"); strings.TrimSpace(rule) != "" {
				rules = append(rules, strings.TrimSpace(rule))
			}
		}
	}
	return rules, nil
}
