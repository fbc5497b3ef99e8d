package config

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

// PoolProviders names those that have keys in auth.json.
func (c *Config) PoolProviders() []string { return slices.Sorted(maps.Keys(c.pools)) }

// AddPoolKey puts a key at the end of a provider's pool.
func (c *Config) AddPoolKey(provider, label, key string) error {
	if slices.ContainsFunc(c.Pool(provider), func(k PoolKey) bool { return k.Key == key }) {
		return errors.New("that key is in the pool already")
	}
	return c.editPool(provider, func(entries []json.RawMessage, keys []PoolKey) []json.RawMessage {
		added := PoolKey{ID: strings.ToLower(rand.Text()[:6]), Type: "api_key", Source: "manual", Key: key}
		for _, k := range keys {
			added.Priority = max(added.Priority, k.Priority+1)
		}
		added.Label = cmp.Or(label, "key-"+added.ID)
		encoded, _ := json.Marshal(added) // only strings and a number
		return append(entries, encoded)
	})
}

// RemovePoolKeys takes some of what Pool returned out of auth.json.
func (c *Config) RemovePoolKeys(provider string, unwanted ...PoolKey) error {
	return c.editPool(provider, func(entries []json.RawMessage, keys []PoolKey) (kept []json.RawMessage) {
		for i, k := range keys {
			if !slices.ContainsFunc(unwanted, func(u PoolKey) bool {
				return u.ID == k.ID && u.Source == k.Source && (strings.HasPrefix(k.Source, "env:") || u.Key == strings.TrimSpace(k.Key))
			}) {
				kept = append(kept, entries[i])
			}
		}
		return kept
	})
}

// editPool leaves the rest of auth.json, such as the Python Hermes's sign-ins, as it is.
func (c *Config) editPool(provider string, change func(entries []json.RawMessage, keys []PoolKey) []json.RawMessage) error {
	if err := os.MkdirAll(c.Home.Dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(c.Home.Path("auth.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	file, err := readText(c.Home.Path("auth.json"))
	if err != nil {
		return err
	}
	text := []byte(cmp.Or(strings.TrimSpace(file.text), `{"version": 1, "providers": {}}`))
	top := map[string]json.RawMessage{}
	var raw struct {
		Pools map[string][]json.RawMessage `json:"credential_pool"`
	}
	var typed authFile
	if errors.Join(json.Unmarshal(text, &top), json.Unmarshal(text, &raw), json.Unmarshal(text, &typed)) != nil || top == nil {
		return fmt.Errorf("%s was changed meanwhile, and is no longer valid", file.path)
	}
	pools := map[string][]json.RawMessage{}
	maps.Copy(pools, raw.Pools)
	if pools[provider] = change(pools[provider], typed.Pools[provider]); len(pools[provider]) == 0 {
		delete(pools, provider)
	}
	top["credential_pool"], _ = json.Marshal(pools) // all of it has just been parsed
	text, _ = json.MarshalIndent(top, "", "  ")
	file.text = string(text) + "\n"
	return file.save(true)
}
