package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"hermes/internal/config"
	"hermes/internal/store/usage"
)

// say words a text in the visitor's language.
func (v *visit) say(english, chinese string, args ...any) string {
	if v.zh {
		english = chinese
	}
	return fmt.Sprintf(english, args...)
}

// count is say for a number of things. The English is the singular, and takes an s.
func (v *visit) count(n int, english, chinese string) string {
	if n != 1 {
		english += "s"
	}
	return grouped(n) + " " + v.say(english, chinese)
}

// word translates a state or a role that the stores name.
func (v *visit) word(name string) string {
	if !v.zh {
		return name
	}
	const pairs = ` triage 待分拣 todo 等待中 scheduled 已排期 ready 就绪 running 运行中 blocked 已阻止 review 待审核 done 已完成 archived 已归档
		paused 已暂停 completed 已完成 broken 已损坏 ok 正常 error 失败 unchecked 未检查 missed 已错过 stopped 已停止
		connected 已连接 connecting 连接中 failing 故障 refused 被拒绝 offline 离线 admin 管理员 member 成员
		allowed 放行 approved 已批准 denied 已拒绝 invalid 无效 fixed 已修复 skipped 已跳过 warning 警告 blocker 致命
		pass 通过 fail 未通过 inconclusive 无法确定 allow 允许 deny 禁止 open 可访问 enters 可进入 writes 可写入 off 已关闭 unknown 未知 none 无
		own 自有 external 外部 bundled 内置 user 用户 assistant 助手 tool 工具`
	words := strings.Fields(pairs)
	if at := slices.Index(words, name); at >= 0 && at%2 == 0 {
		return words[at+1]
	}
	return name
}

// tone is the colour of such a word.
func tone(name string) string {
	switch name {
	case "ok", "connected", "approved", "fixed", "pass", "done":
		return "good"
	case "error", "broken", "failing", "refused", "denied", "blocked", "blocker", "fail":
		return "bad"
	case "warning", "missed", "unchecked", "paused", "stopped", "connecting", "inconclusive", "invalid", "review":
		return "warn"
	case "running", "ready", "admin":
		return "info"
	}
	return "plain"
}

func (v *visit) zone() *time.Location { return cmp.Or(v.cfg, &config.Config{}).Location() }

func (v *visit) clock(at time.Time) string {
	return at.In(v.zone()).Format("2006-01-02 15:04:05")
}

// ago tells a time by how far off it is, or by its date if that is far.
func (v *visit) ago(at time.Time) string {
	gap := time.Since(at)
	var span string
	switch far := gap.Abs(); {
	case at.IsZero():
		return "–"
	case far < time.Minute && gap >= 0:
		return v.say("just now", "刚刚")
	case far < time.Hour:
		span = v.say("%d min", "%d 分钟", max(1, int(far.Minutes())))
	case far < 48*time.Hour:
		span = v.say("%d h", "%d 小时", int(far.Hours()))
	case far < 14*24*time.Hour:
		span = v.say("%d days", "%d 天", int(far.Hours()/24))
	default:
		return at.In(v.zone()).Format(time.DateOnly)
	}
	if gap < 0 {
		return v.say("in %s", "%s后", span)
	}
	return v.say("%s ago", "%s前", span)
}

func grouped(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}

// brief rounds a count of tokens.
func brief(n float64) string {
	unit := ""
	for _, larger := range []string{"k", "M", "B"} {
		if n >= 999.5 {
			n, unit = n/1000, larger
		}
	}
	return fmt.Sprintf("%.3g%s", n, unit)
}

func dollars(amount float64) string {
	if 0 < amount && amount < 0.01 {
		return fmt.Sprintf("$%.4f", amount)
	}
	return fmt.Sprintf("$%.2f", amount)
}

// cost never passes off calls with no price as free.
func (v *visit) cost(t usage.Total) string {
	switch t.Unpriced {
	case 0:
		return dollars(t.Cost)
	case t.Calls:
		return v.say("unpriced", "无报价")
	}
	return "≥ " + dollars(t.Cost)
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

func took(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprint(d.Milliseconds(), " ms")
	} else if d < time.Minute {
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	return d.Round(time.Second).String()
}

// clip shortens text to so many characters.
func clip(text string, most int) string {
	if len(text) > most {
		if cut := fmt.Sprintf("%.*s", most, text); cut != text {
			return cut + "…"
		}
	}
	return text
}

func id64(n int64) string { return strconv.FormatInt(n, 10) }
