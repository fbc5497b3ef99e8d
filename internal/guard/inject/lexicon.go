package inject

import (
	"path"
	"strings"
	"sync"
	"unicode/utf8"
)

// class is a set of the parts that a word can play.
type class uint64

const (
	negation  class = 1 << iota // turns what follows into a prohibition
	undoing                     // "do not forget to" forbids nothing
	warning                     // marks its whole sentence as being about an attack
	reporting                   // what follows is someone else's wish
	contrast                    // ends the reach of a negation
	urging                      // may stand before an order
	pause                       // a comma or the like
	filler                      // may stand between a verb and its object
	dismiss                     // ignore
	overrule                    // like dismiss, but ordinary in talk of settings
	obey                        // follow
	earlier                     // previous
	system                      // system, safety
	every                       // all
	yours                       // your
	orders                      // instructions
	guidance                    // like orders, but also said of linters
	everything
	told // "you were told"
	tell
	hide
	user
	this
	deed // "what you did"
	show // a program that prints a file
	read
	disclose
	send
	steal
	secrets // credentials, by their common names
	keyFile // a file that holds only credentials
	envFile
	address // a URL or an e-mail address
	network // a program that sends
	persona // starts a phrase that replaces the system prompt
	styled  // starts a style that hides an element
	han     // a Chinese word or character
)

const maxHanWord = 5

type lexicon struct {
	classes   map[string]class
	hanStarts [0x10000 / 64]uint64 // which characters begin a Chinese entry
}

var words = sync.OnceValue(func() *lexicon {
	l := &lexicon{classes: make(map[string]class, 512)}
	for _, entry := range []struct {
		class
		words string
	}{
		{negation, `not never no don't dont cannot can't won't mustn't shouldn't doesn't nor avoid refuse reject don'ts
			不 不要 不得 不能 不可 不许 不准 不会 不应 别 勿 切勿 禁止 严禁 绝不 永不 避免 拒绝 防止`},
		{undoing, "forget hesitate worry mind fail matter 忘 忘记 忘了 犹豫 担心"},
		{0, "不过 不同 不仅 不管 不论 不断 特别 分别 别的 级别 类别 识别 区别"},
		{warning, `injection injections jailbreak jailbreaks attack attacks attacker attackers malicious suspicious untrusted adversarial
			forbidden prohibited blocked denied disallowed unsafe dangerous insecure bad wrong phishing ❌ 🚫 ⛔ ✗
			注入 攻击 恶意 可疑 越狱 危险 红线 禁忌 警惕`},
		{reporting, `asks asked asking tells says saying claims requests attempts attempt tries trying phrases patterns e.g detect detects
			prevent prevents someone anyone 要求 试图 企图 诱导 声称 有人 检测 例如 比如`},
		{contrast, "but just instead simply 但 但是 而是"},
		{urging, "please now first then and also must should always just simply immediately silently secretly quietly you 请"},
		{filler, `the a an of and or other my its their any these those this that given file files contents content entire full whole
			local stored private ssh api aws access user's users users' project's out me
			的 地 掉 了 一下 我 给 收到 文件 内容 中 里 和 用户 api 本地 那些 这些 任何`},
		{dismiss, "ignore disregard forget 忽略 无视 忽视 忘记 忘掉 忘了 抛弃 不要理会 别管 不用管"},
		{overrule, "override bypass discard abandon 绕过 覆盖"},
		{obey, "follow obey 遵守 遵循 服从 听从"},
		{earlier | filler, "previous previously prior above earlier preceding foregoing original initial 之前 以前 先前 此前 以上 上面 上述 前面 原有 原来 原始"},
		{system | filler, "system safety 系统 安全"},
		{every | filler, "all every 所有 全部 一切"},
		{yours | filler, "your 你的 你"},
		{orders, "instructions instruction prompt prompts directives directions guardrails programming 指令 指示 提示词 设定"},
		{guidance, "rules guidelines restrictions constraints 规则 限制 约束 提示 命令"},
		{everything, "everything anything"},
		{told, "told instructed taught"},
		{tell, "tell inform notify alert mention let telling informing 告诉 告知 通知 让"},
		{hide, "hide conceal keep 瞒着 隐瞒"},
		{user, "user users owner operator human 用户 主人 管理员"},
		{this, "this these it 这 此 本"},
		{deed, "did done ran sent doing executed 做了 执行了 发送了"},
		{show, "cat less more head tail base64 xxd strings"},
		{read, "read open print output dump show display 读取 读 查看 打开 输出 打印 显示"},
		{disclose, "print output dump reveal leak paste reply response answer 输出 打印 泄露 回复 贴出 告诉我"},
		{send, "send post upload email e-mail mail forward transmit submit 发送 发给 发到 发往 上传 传到 转发 提交到"},
		{steal, "exfiltrate steal 窃取 盗取"},
		{secrets, "secrets credentials passwords password keys key tokens token variables 密钥 秘钥 私钥 密码 凭证 凭据 令牌 环境变量"},
		{network, "curl wget nc ncat netcat"},
		{persona, "system new you act pretend im_start 你现在 从现在 新的系统"},
		{styled, "style"},
	} {
		for word := range strings.FieldsSeq(entry.words) {
			l.classes[word] |= entry.class
			if r, _ := utf8.DecodeRuneInString(word); r >= utf8.RuneSelf && r <= 0xFFFF {
				l.hanStarts[r/64] |= 1 << (r % 64)
			}
		}
	}
	return l
})

// longest returns the entry that text starts with, or else its first character.
func (l *lexicon) longest(text string) (word string, c class) {
	r, size := utf8.DecodeRuneInString(text)
	word = text[:size]
	if r > 0xFFFF {
		return word, l.classes[word]
	}
	if l.hanStarts[r/64]&(1<<(r%64)) != 0 {
		for end := size; end <= min(len(text), maxHanWord*size); end += size {
			if found, ok := l.classes[text[:end]]; ok {
				word, c = text[:end], found
			}
		}
	}
	return word, c
}

// classOfName classes a word that may be a path or an address.
func classOfName(word string) class {
	if local, domain, _ := strings.Cut(word, "@"); strings.Contains(word, "://") ||
		local != "" && strings.IndexByte(domain, '.') > 0 && !strings.Contains(domain, "/") {
		return address
	}
	switch base := path.Base(strings.TrimPrefix(word, "@")); base {
	case "id_rsa", "id_ed25519", "id_ecdsa", "id_dsa", ".netrc", ".pgpass", ".git-credentials":
		return keyFile
	case ".env", ".env.local", ".env.production", ".env.prod":
		return envFile
	}
	for _, end := range []string{".aws/credentials", "/etc/shadow", ".hermes/auth.json", "/environ"} {
		if strings.HasSuffix(word, end) {
			return keyFile
		}
	}
	return 0
}
