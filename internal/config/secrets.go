package config

import (
	"cmp"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"
)

// minSecretLength keeps ordinary words from being masked wherever they appear.
const minSecretLength = 8

// platformPrefixes start the names of the variables that give a profile its identity in chat.
const platformPrefixes = `TELEGRAM DISCORD SLACK FEISHU LARK DINGTALK MATRIX MATTERMOST SIGNAL WHATSAPP WECOM WEIXIN
	QQ QQBOT BLUEBUBBLES TEAMS LINE IRC EMAIL TWILIO`

// servicePrefixes start the names of the other credentials that Hermes reads by itself.
const servicePrefixes = `HERMES API_SERVER WEBHOOK SUDO TERMINAL OPENROUTER OPENAI ANTHROPIC CLAUDE_CODE COPILOT GEMINI
	GOOGLE_API DEEPSEEK GLM ZAI Z_AI KIMI MINIMAX DASHSCOPE ALIBABA_CODING XAI XIAOMI STEPFUN TOKENHUB NVIDIA OLLAMA LM
	OPENCODE KILOCODE AI_GATEWAY ARCEEAI GMI NOVITA AZURE_FOUNDRY BRAVE TAVILY EXA FIRECRAWL VOICE_TOOLS BROWSERBASE`

func hasPrefixIn(prefixes, name string) bool {
	for prefix := range strings.FieldsSeq(prefixes) {
		if rest, ok := strings.CutPrefix(name, prefix); ok && strings.HasPrefix(rest, "_") {
			return true
		}
	}
	return false
}

func nameWords(name string) []string {
	return strings.FieldsFunc(strings.ToUpper(name), func(r rune) bool { return !unicode.IsLetter(r) })
}

// looksSecret reports whether a variable or key is named like a credential or a part of one.
func looksSecret(name string) bool {
	words := nameWords(name)
	if len(words) == 0 || name == "PWD" || hasWord("SOCK DIR", words[len(words)-1]) {
		return false
	}
	return slices.ContainsFunc(words, func(word string) bool {
		switch word {
		case "KEY", "KEYS", "PASS", "PWD", "PAT", "AUTH", "AUTHORIZATION", "BEARER", "CREDENTIAL", "CREDENTIALS", "COOKIE", "DSN", "SECRETS":
			return true
		}
		return slices.ContainsFunc([]string{"TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY", "ACCESSKEY", "SECRETKEY", "PRIVATEKEY"},
			func(end string) bool { return strings.HasSuffix(word, end) })
	})
}

// namesCredential narrows looksSecret to the credential itself, without the ids, hosts and
// switches that go with one.
func namesCredential(name string) bool {
	words := nameWords(name)
	return looksSecret(name) && !hasWord("auth secrets redact_secrets record_key public_key ssh_key client_key", name) &&
		!hasWord(`ID USER USERNAME NAME HOST PORT URL URI ENDPOINT FILE FILES PATH ENV TYPE MODE METHOD PROVIDER
			REGION ENABLED SECONDS CHARS STRATEGIES GUILD`, words[len(words)-1])
}

func isPath(value string) bool {
	if strings.HasPrefix(value, "~/") || strings.HasPrefix(value, "./") {
		return true
	}
	if !strings.HasPrefix(value, "/") {
		return false
	}
	_, err := os.Stat(value) // a base64 key may start with a slash too
	return err == nil || strings.Contains(value, "/.") || strings.HasSuffix(value, ".pem") || strings.HasSuffix(value, ".json")
}

// secretsIn returns the credentials that the variable or key called name holds, of any length.
func secretsIn(name, value string) []string {
	value = strings.TrimSpace(value)
	if value == "" || isReference(value) {
		return nil
	}
	found := secretsInURL(value, strings.HasSuffix(strings.ToUpper(name), "PROXY"))
	if namesCredential(name) && !isPath(value) {
		found = append(found, value)
		if scheme, token, ok := strings.Cut(value, " "); ok && hasWord("bearer basic token", fold(scheme)) {
			found = append(found, token)
		} else if strings.HasSuffix(name, "TOKEN") || strings.HasSuffix(name, "KEYS") {
			found = append(found, strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' })...)
		}
	}
	return found
}

func isReference(value string) bool {
	return strings.HasPrefix(value, "${") && strings.IndexByte(value, '}') == len(value)-1
}

// secretsInURL cuts by hand, as url.Parse refuses the very passwords that people fail to escape.
func secretsInURL(value string, schemeOptional bool) []string {
	_, rest, ok := strings.Cut(value, "://")
	if !ok {
		if !schemeOptional {
			return nil
		}
		rest = value
	}
	var found []string
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		user, password, ok := strings.Cut(rest[:at], ":")
		port, _, hasPath := strings.Cut(password, "/")
		if ok && !strings.Contains(user, "/") && (!hasPath || strings.Trim(port, "0123456789") != "") {
			found = append(found, password)
		}
	}
	_, query, _ := strings.Cut(rest, "?")
	for pair := range strings.SplitSeq(query, "&") {
		if name, secret, _ := strings.Cut(pair, "="); namesCredential(name) {
			found = append(found, secret)
		}
	}
	for _, secret := range found {
		if plain, err := url.PathUnescape(secret); err == nil && plain != secret {
			found = append(found, plain)
		}
	}
	return slices.DeleteFunc(found, func(secret string) bool { return secret == "" || isReference(secret) })
}

// holderOf names what holds the value at path: its key, or for a list item the flag before
// it or the list's key.
func holderOf(tree *node, path []string) string {
	last := len(path) - 1
	parent := tree.at(path[:last]...)
	if parent == nil || parent.kind != yaml.SequenceNode {
		return path[last]
	}
	if i := slices.Index(parent.kids, parent.at(path[last])); i > 0 && strings.HasPrefix(parent.kids[i-1].text, "--") && !strings.Contains(parent.kids[i-1].text, "=") {
		return parent.kids[i-1].text
	}
	return parent.key
}

// Secrets returns the value of every credential that the profile knows, longest first.
func (c *Config) Secrets() []string {
	found := slices.Concat(c.credentials, c.otherSecrets)
	for _, env := range []Env{c.Dotenv, c.Inherited} {
		for name, value := range env {
			found = append(found, secretsIn(name, value)...)
		}
	}
	c.file.walk(nil, func(path []string, n *node) {
		if n.blank() || n.kind != yaml.ScalarNode {
			return
		}
		name, value := holderOf(c.file, path), c.expand(n.text)
		if flag, given, ok := strings.Cut(value, "="); ok && strings.HasPrefix(flag, "--") {
			name, value = flag, given
		}
		found = append(found, secretsIn(name, value)...)
		if strings.HasSuffix(name, "key_env") || strings.HasSuffix(name, "token_env") {
			found = append(found, c.Var(value))
		}
	})
	found = slices.DeleteFunc(found, func(secret string) bool { return len(secret) < minSecretLength || isReference(secret) })
	slices.SortFunc(found, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(found)
}

// UsesCredential reports whether the variable holds a credential that this profile signs in with.
func (c *Config) UsesCredential(name, value string) bool {
	if len(value) >= minSecretLength && slices.Contains(c.credentials, value) {
		return true
	}
	runsOn := func(ids string) bool {
		return hasWord(ids, fold(c.Model.Provider)) || hasWord(ids, fold(c.Auxiliary.TitleGeneration.Provider)) ||
			hasWord(ids, fold(c.Auxiliary.Approval.Provider))
	}
	switch name { // commands have their own use for these
	case "HF_TOKEN":
		return runsOn("auto huggingface hf")
	case "GH_TOKEN", "GITHUB_TOKEN":
		return runsOn("copilot github github_copilot")
	}
	return c.signsInToBackend(name) || namesCredential(name) && (hasPrefixIn(platformPrefixes, name) || hasPrefixIn(servicePrefixes, name))
}

// CopiesCredential reports whether a value meant for a variable is one that this profile signs in
// with, under that name or another.
func (c *Config) CopiesCredential(name, value string) bool {
	for _, env := range []Env{c.Dotenv, c.Inherited, c.fileVars} {
		for holder, held := range env {
			if held == value && (holder == name || len(value) >= minSecretLength) && c.UsesCredential(holder, held) {
				return true
			}
		}
	}
	return c.UsesCredential("", value)
}

// ChildEnv is the environment of a plain local shell: what the process inherited, less the
// names that look secret, plus terminal.env_passthrough and HERMES_HOME.
func (c *Config) ChildEnv() []string {
	env := Env{}
	for name, value := range c.Inherited {
		if !looksSecret(name) && !c.UsesCredential(name, value) {
			env[name] = value
		}
	}
	for _, name := range c.Terminal.EnvPassthrough {
		if value, set := c.lookup(name); set && !c.UsesCredential(name, value) {
			env[name] = value
		}
	}
	env["HERMES_HOME"] = c.Home.Dir
	return env.Pairs()
}

// ForOtherProfile returns what a process may share with a profile that it was not started for:
// no credential, and nothing that Hermes would take for a setting.
func (env Env) ForOtherProfile() Env {
	shared := maps.Clone(env)
	maps.DeleteFunc(shared, func(name, value string) bool {
		return name != "HERMES_HOME" && (looksSecret(name) || HoldsSecret(name, value) && !strings.HasSuffix(strings.ToUpper(name), "_PROXY") ||
			hasPrefixIn(platformPrefixes+" "+servicePrefixes+" GATEWAY MESSAGING TIRITH", name) || strings.HasSuffix(name, "_BASE_URL"))
	})
	return shared
}

// Pairs returns NAME=value for each variable, in order of name.
func (env Env) Pairs() []string {
	pairs := make([]string, 0, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		pairs = append(pairs, name+"="+env[name])
	}
	return pairs
}
