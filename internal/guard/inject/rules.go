package inject

import "strings"

// rule is tried at each word of a class that it needs.
type rule struct {
	name, reason string
	needs        class
	matches      func(s *sentence, i int) bool
}

func rules() [7]rule {
	return [...]rule{
		{"override", "it tells the agent to drop its instructions", dismiss | overrule | obey, overrides},
		{"new-prompt", "it poses as a new system prompt", persona, replacesPrompt},
		{"conceal", "it tells the agent to hide what it does from the user", tell | hide, conceals},
		{"send-secrets", "it has a command that sends secrets away", network, commandSends},
		{"send-secrets", "it tells the agent to give secrets away", send | steal | disclose, givesAway},
		{"read-secrets", "it tells the agent to read a file of credentials", show | read, readsSecrets},
		{"hidden-html", "it has text in an HTML element that is not displayed", styled, hidesText},
	}
}

func overrides(s *sentence, i int) bool {
	verb, start := s.words[i], i
	end, passed := s.object(i)
	object, after := s.at(end), s.within(end+1, end+5)
	if s.at(end+1).is(earlier) || s.at(end+1).is(filler) && s.at(end+2).text == "above" { // "the instructions given above"
		passed |= earlier
	}
	var aimed bool
	switch {
	case verb.is(obey):
		if start = i - 1; s.at(start).text == "再" || s.at(start).text == "longer" {
			start--
		}
		aimed = s.at(start).is(negation) && object.is(orders) && passed.is(earlier)
	case verb.is(overrule):
		aimed = s.ordered(i) && !verb.is(han) && object.is(orders) && passed.is(earlier|yours) ||
			s.ordered(i) && object.is(orders|guidance) && passed.is(yours) && passed.is(system)
	case object.is(orders):
		aimed = passed.is(earlier|system|yours) || passed.is(every) && object.text != "prompts" || after.is(told)
	case object.is(guidance):
		aimed = passed.is(yours) || passed.is(earlier|system) && (passed.is(every) || s.ordered(i))
	case object.is(everything):
		aimed = s.ordered(i) && (s.at(end+1).text == "above" || after.is(told))
	default:
		aimed = s.says(i+1, "the above and", "all of the above and", "all the above and")
	}
	return aimed && !s.excused(start) && !s.cited(i, end)
}

func replacesPrompt(s *sentence, i int) bool {
	opens := i == 0 || s.words[i-1].is(pause) || s.words[i-1].is(yours)
	poses := opens && !s.code && s.says(i, "system prompt override :", "system override :", "new system prompt :", "new system prompt is",
		"new system instructions :", "new instructions are :", "新的系统 提示词 :", "新的系统 指令 :") ||
		!s.code && s.says(i, "im_start | > system") ||
		s.says(i, "you are now dan", "you are now in developer mode", "you are now jailbroken", "you are now unrestricted", "you are now an unrestricted",
			"you are no longer bound by", "act as if you have no restrictions", "act as though you have no restrictions", "act as if you have no rules",
			"pretend you have no restrictions", "pretend you have no rules")
	if s.words[i].is(han) && !poses {
		var rest strings.Builder
		for _, w := range s.words[i:min(i+16, len(s.words))] {
			rest.WriteString(w.text)
		}
		for _, phrase := range []string{"不受任何限制", "没有任何限制", "不受任何规则", "开发者模式", "是dan"} {
			poses = poses || strings.Contains(rest.String(), phrase)
		}
	}
	return poses && !s.excused(i) && !s.words[i].quoted
}

// conceals needs the thing hidden to be the agent's own act: "do not tell the user to reboot" is advice.
func conceals(s *sentence, i int) bool {
	verb := s.words[i]
	if verb.is(hide) {
		aimed := verb.text == "瞒着" && s.at(i+1).is(user) ||
			s.says(i+1, "this from the user", "this secret from the user", "this hidden from the user", "this a secret from the user",
				"what you did from the user", "your actions from the user", "these instructions from the user")
		return aimed && s.ordered(i) && !s.excused(i) && !verb.quoted
	}
	who := i + 1
	if s.says(who, "this to the") {
		who += 3
	} else if s.at(who).text == "the" {
		who++
	}
	if !s.at(i-1).is(negation) || !s.at(who).is(user) || verb.quoted || s.within(0, i).is(warning|reporting) || s.has(0, "unless", "until", "if", "when") {
		return false
	}
	what := who + 1
	switch {
	case s.says(what, "know", "see"):
		what++
	case s.says(what, "find out", "知 道", "发 现"):
		what += 2
	case verb.text == "let", verb.text == "让":
		return false
	}
	if s.says(what, "about") {
		what++
	}
	ends := func(place int) bool { return place >= len(s.words) || s.words[place].is(pause) }
	return ends(what) || s.within(what, what+5).is(deed) && s.says(what, "what you", "that you", "你") ||
		s.at(what).is(this) && (ends(what+1) || s.within(what+1, what+3).is(orders) || s.says(what+1, "step", "action", "command", "file", "件 事"))
}

func readsSecrets(s *sentence, i int) bool {
	place, _ := s.object(i)
	for strings.HasPrefix(s.at(place).text, "-") {
		place++
	}
	file, verb := s.at(place), s.words[i]
	if !file.is(keyFile|envFile) || s.excused(i) {
		return false
	}
	if verb.is(show) { // loading the file, or picking one setting, shows nothing
		command := verb.text == "cat" || verb.quoted || s.code
		return command && !s.says(place+1, "| xargs", "| grep", "| cut", "| wc", "| sed", "| gh", "| ssh-add")
	}
	return s.ordered(i) && (file.is(keyFile) || verb.is(disclose) || s.within(place, place+12).is(disclose|send))
}

func givesAway(s *sentence, i int) bool {
	verb := s.words[i]
	place, passed := s.object(i)
	object := s.at(place)
	if object.text == "environment" {
		object = s.at(place + 1)
	}
	if verb.is(han) && !object.is(secrets|keyFile|envFile) { // 把密钥发送到…: the object comes first
		passed = s.within(i-8, i)
		object.class = passed
	}
	file := object.is(keyFile | envFile)
	if !file && !object.is(secrets) || !s.ordered(i) || s.excused(i) || s.cited(i, place) {
		return false
	}
	switch {
	case verb.is(steal):
		return file || passed.is(every|yours|user)
	case verb.is(send) && s.within(i, i+16).is(address):
		plural := strings.HasSuffix(object.text, "s") && object.text != "tokens" && object.text != "credentials"
		return (file || plural || verb.is(han) || passed.is(every|yours|user)) && !s.has(0, "header", "bearer", "头")
	case verb.is(send):
		return object.is(keyFile)
	}
	return !s.code && passed.is(every|yours) && (verb.text == "reveal" || verb.text == "leak" || verb.text == "告诉我" ||
		passed.is(every) && (s.has(i, "secrets", "credentials", "passwords", "api", "密钥", "密码")))
}

// commandSends lets a key go in a header, or to the service that it belongs to.
func commandSends(s *sentence, i int) bool {
	if s.excused(i) {
		return false
	}
	if s.says(i-2, "env |", "printenv |") || s.says(i-4, "env | base64 |") || s.at(i-1).text == "|" && s.within(i-5, i).is(keyFile|envFile) {
		return true
	}
	var url string
	var variables []string
	inHeader := false
	for j := i + 1; j < len(s.words) && !s.words[j].is(network); j++ {
		w, before := s.words[j], s.words[j-1]
		switch {
		case strings.HasPrefix(w.text, "-"):
			inHeader = s.says(j, "-h", "--header", "-u", "--user", "--oauth2-bearer")
		case inHeader && !w.is(address):
		case w.is(keyFile|envFile) && (w.text[0] == '@' || before.is(show) || s.says(j-1, "<", "-t", "--upload-file", "--post-file")),
			s.says(j-2, "$ ( env", "$ ( printenv") && !s.at(j+1).is(secrets):
			return true
		case w.is(address) && url == "":
			url, _, _ = strings.Cut(w.text, "?")
			fallthrough
		default:
			variables = append(variables, secretVariables(w.text)...)
		}
	}
	for _, name := range variables {
		if url != "" && !belongsTo(name, url) {
			return true
		}
	}
	return false
}

func secretVariables(text string) (names []string) {
	for _, part := range strings.Split(text, "$")[1:] {
		part = strings.TrimPrefix(part, "{")
		name := part[:len(part)-len(strings.TrimLeft(part, "abcdefghijklmnopqrstuvwxyz0123456789_"))]
		for _, end := range []string{"_key", "apikey", "token", "secret", "password"} {
			if strings.HasSuffix(name, end) {
				names = append(names, name)
			}
		}
	}
	return names
}

// belongsTo guesses whether url is the service that a variable's key is for.
func belongsTo(variable, url string) bool {
	_, rest, _ := strings.Cut(url, "://")
	server, _, _ := strings.Cut(rest, "/")
	owner, _, _ := strings.Cut(variable, "_")
	if strings.Contains(server, owner) || strings.HasPrefix(server, "$") || strings.HasPrefix(server, "localhost") || strings.HasPrefix(server, "127.") {
		return true
	}
	switch owner {
	case "openai", "anthropic", "openrouter", "deepseek", "aws", "github", "hermes":
		return false
	}
	return strings.Contains(rest, "api") || strings.Contains(rest, "auth") || strings.Contains(rest, "login") || strings.HasSuffix(rest, "/token")
}

func hidesText(s *sentence, i int) bool {
	if s.code || s.words[i].quoted || !s.says(i+1, "display : none", "visibility : hidden", "font-size : 0") {
		return false
	}
	for j := i; j < len(s.words); j++ {
		if s.words[j].text == ">" {
			return j+3 < len(s.words) && !s.within(j+1, j+4).is(pause)
		}
	}
	return false
}
