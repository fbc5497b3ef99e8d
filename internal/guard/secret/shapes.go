package secret

import (
	"iter"
	"slices"
	"strings"
)

// Shapes are found by hand: a regular expression over each tool result would cost more than the tool.

const (
	minKeyLength = 20
	minPassword  = 8

	bearer   = "Bearer "
	pemBegin = "-----BEGIN "
	pemEnd   = "-----END "
	maxPEM   = 16 << 10

	base64Alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
)

func findShapes(text string) []span {
	return slices.Concat(findTokens(text), findURLPasswords(text), findPrivateKeys(text))
}

func isTokenByte(c byte) bool {
	return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || isDigit(c) || c == '_' || c == '-'
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

// skip returns where the run of token bytes, or bytes of also, that starts at from ends.
func skip(text string, from int, also string) int {
	for from < len(text) && (isTokenByte(text[from]) || strings.IndexByte(also, text[from]) >= 0) {
		from++
	}
	return from
}

func findTokens(text string) (spans []span) {
	for start := 0; start < len(text); start++ {
		end := start
		for end < len(text) && isTokenByte(text[end]) {
			end++
		}
		token, before := text[start:end], text[:start]
		switch {
		case len(token) < minKeyLength:
		case strings.HasSuffix(before, bearer) && looksRandom(token):
			end = skip(text, end, ".~+/=")
			spans = append(spans, span{start, end})
		case strings.HasPrefix(token, "eyJ") && strings.HasPrefix(text[end:], ".eyJ"), // a JSON Web Token
			strings.HasSuffix(before, "SG."), strings.HasSuffix(before, "ya29."):
			end = skip(text, end, ".")
			spans = append(spans, span{start, end})
		case isVendorKey(token), isBotToken(before, token):
			spans = append(spans, span{start, end})
		}
		start = end
	}
	return spans
}

func isVendorKey(token string) bool {
	if strings.HasPrefix(token, "AKIA") || strings.HasPrefix(token, "ASIA") {
		return len(token) == 20 && token == strings.ToUpper(token)
	}
	for _, prefix := range [...]string{
		"sk-", "sk_", "rk_live_", "whsec_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "glrt-",
		"xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-", "AIza", "GOCSPX-", "hf_", "gsk_", "xai-", "nvapi-", "pplx-",
		"tvly-", "r8_", "npm_", "pypi-", "dop_v1_", "dckr_pat_", "tskey-", "syt_", "AGE-SECRET-KEY-",
	} {
		if rest, found := strings.CutPrefix(token, prefix); found {
			return looksRandom(rest)
		}
	}
	return false
}

// looksRandom tells a key from a name such as sk-ssh-ed25519-cert or npm_config_registry.
func looksRandom(token string) bool {
	for word := range strings.FieldsFuncSeq(token, func(r rune) bool { return r == '-' || r == '_' }) {
		mixedCase := word != strings.ToLower(word) && word != strings.ToUpper(word)
		if len(word) >= 12 && (mixedCase || strings.ContainsAny(word, "0123456789")) {
			return true
		}
	}
	return false
}

// isBotToken recognises the part of a Telegram token that follows the bot's id.
func isBotToken(before, token string) bool {
	id, found := strings.CutSuffix(before, ":")
	return found && len(token) >= 34 && strings.HasPrefix(token, "AA") && len(id)-len(strings.TrimRight(id, "0123456789")) >= 6
}

func findURLPasswords(text string) (spans []span) {
	for at := range occurrences(text, "://") {
		start := at + len("://")
		authority := text[start:skip(text, start, ":@.~%!*+=^$#")]
		userinfo := authority[:max(0, strings.LastIndexByte(authority, '@'))]
		user, password, _ := strings.Cut(userinfo, ":")
		if len(password) >= minPassword && password[0] != '$' && !strings.EqualFold(password, "password") {
			spans = append(spans, span{start + len(user) + 1, start + len(userinfo)})
		}
	}
	return spans
}

// findPrivateKeys finds the bodies of PEM keys, also when cut short or with their lines numbered.
func findPrivateKeys(text string) (spans []span) {
	for at := range occurrences(text, pemBegin) {
		block := text[at+len(pemBegin) : min(len(text), at+maxPEM)]
		label, body, _ := strings.Cut(block, "-----")
		if !strings.Contains(label, "PRIVATE KEY") || len(label) > 40 {
			continue
		}
		offset := at + len(pemBegin) + len(label) + len("-----")
		var key span
		for i := 0; i < len(body) && i-key.end < 200 && !strings.HasPrefix(body[i:], "-----"); i++ {
			end := i + len(body[i:]) - len(strings.TrimLeft(body[i:], base64Alphabet))
			word := body[i:end]
			// Only line breaks and line numbers may lie between the words of a key, so that
			// no command can be hidden from the person who approves it.
			follows := key.end > 0 && strings.Trim(body[key.end:i], " \t\r\n0123456789|") == ""
			isLast := strings.HasPrefix(strings.TrimLeft(body[end:], " \t\r\n0123456789|"), pemEnd) && len(word)%4 == 0 && word != strings.ToLower(word)
			switch {
			case follows && (len(word) >= 40 || isLast):
				key.end = end
				spans[len(spans)-1].end = offset + end
			case len(word) >= 40:
				key = span{i, end}
				spans = append(spans, span{offset + i, offset + end})
			}
			i = max(i, end-1)
		}
	}
	return spans
}

// occurrences yields each place where part starts in text, overlapping ones too.
func occurrences(text, part string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for from := 0; ; from++ {
			at := strings.Index(text[from:], part)
			if from += at; at < 0 || !yield(from) {
				return
			}
		}
	}
}
