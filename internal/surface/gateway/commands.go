package gateway

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"hermes/internal/config"
	"hermes/internal/guard/quote"
	"hermes/internal/profile"
	"hermes/internal/surface/gateway/platform"
	"hermes/internal/turn"
)

// ownCommands are those that only make sense in a chat. All work while a turn runs.
func ownCommands() []profile.Command {
	return []profile.Command{
		{Name: "approve", Args: "[ID] [session | always]", Help: "Allow the action that waits"},
		{Name: "deny", Args: "[ID]", Help: "Refuse the action that waits"},
		{Name: "whoami", Help: "Show your id and role"},
		{Name: "sethome", Help: "Send alerts and reports to this chat"},
		{Name: "restart", Help: "Restart the gateway once its turns have ended"},
	}
}

// commandWord returns the name of the command that text starts with, or "".
func commandWord(text string) string {
	word, isCommand := strings.CutPrefix(append(strings.Fields(strings.ToLower(text[:min(len(text), 100)])), "")[0], "/")
	if word = strings.ReplaceAll(word, "_", "-"); !isCommand {
		return ""
	}
	return strings.Replace(word, "set-home", "sethome", 1)
}

func findCommand(p *profile.Profile, text string) (_ profile.Command, args string) {
	word := commandWord(text)
	if word == "start" { // what Telegram sends for a person who opens the chat
		return profile.Command{Name: word, Anytime: true}, ""
	}
	for _, c := range ownCommands() {
		if c.Anytime = true; c.Name == word {
			return c, strings.Join(strings.Fields(text)[1:], " ")
		}
	}
	return p.Command(text)
}

// menu is the few commands that a platform lists by itself.
func (t *tenant) menu() (menu []platform.Command) {
	p := t.live.Profile()
	defer p.Close()
	for _, name := range strings.Fields("new stop status retry undo model usage queue steer goal cron pause approve deny whoami sethome restart help") {
		c, _ := findCommand(p, "/"+name)
		menu = append(menu, platform.Command{Name: name, Help: c.Help})
	}
	return menu
}

func (x *exchange) help() string {
	var lines []string
	for _, c := range ownCommands() {
		if x.caller.Role == turn.Admin || c.Name == "whoami" {
			lines = append(lines, fmt.Sprintf("%-30s %s", "/"+c.Name+" "+c.Args, c.Help))
		}
	}
	return strings.Join(lines, "\n")
}

func (x *exchange) onlyAdmins(command string) string {
	return x.cfg.Say("Only an admin may use /%s.", "只有管理员可以使用 /%s。", command)
}

// runCommand runs a command of the gateway's own, and reports whether it was one.
func (x *exchange) runCommand(name string) (reply string, ours bool) {
	switch {
	case name == "start":
		return x.cfg.Say("Hello. Tell me what you need; /help lists the commands.", "你好，请告诉我你需要什么；/help 会列出所有命令。"), true
	case name == "whoami":
		return x.cfg.Say("You are %s on %s, with the role %s. This is chat %s, profile %s.", "你是 %s（%s），角色为 %s。当前聊天 %s，配置 %s。",
			quote.Literal(x.From.ID), x.Platform, x.caller.Role, quote.Literal(x.At.Chat), quote.Literal(x.home.Profile)), true
	case name == "stop":
		return x.stop()
	case !slices.ContainsFunc(ownCommands(), func(c profile.Command) bool { return c.Name == name }):
		return "", false
	case x.caller.Role != turn.Admin:
		return x.onlyAdmins(name), true
	case name == "sethome":
		return x.setHome(), true
	case name == "restart" && runtime.GOOS == "windows":
		return x.cfg.Say("On Windows the gateway cannot restart itself. Press Ctrl-C where it runs and start it again, or run Hermes in WSL.",
			"网关在 Windows 上无法自行重启。请在其窗口按 Ctrl-C 后重新启动，或在 WSL 中运行 Hermes。"), true
	case name == "restart":
		x.daemon.stop(ErrRestart)
		return x.cfg.Say("Restarting once the running turns have ended.", "正在进行的任务结束后将重启。"), true
	}
	return x.cfg.Say("Nothing waits for that answer here: it has been answered, or has expired.", "这里没有等待批准的请求：它已被处理或已过期。"), true
}

// stop ends the running turn and drops what waits behind it. With no turn, the command is the profile's.
func (x *exchange) stop() (reply string, ours bool) {
	x.mu.Lock()
	var r running
	if q := x.queues[x.Key]; q != nil && q != x.queue && q.running != nil {
		r = *q.running
	}
	x.mu.Unlock()
	var sender string
	if x.caller.Role != turn.Admin {
		sender = x.caller.ID
	}
	dropped, err := x.inbox.Drop(x.Key, sender, r.last, x.last())
	x.note("dropping queued messages", err)
	switch {
	case r.cancel == nil && dropped == 0 && x.batch[0].Queue == x.Key:
		return "", false
	case r.cancel != nil && sender != "" && r.caller.ID != sender:
		return x.cfg.Say("That turn is somebody else's, and only they or an admin may stop it.", "这一轮属于别人，只有本人或管理员可以停止。"), true
	case r.cancel != nil:
		r.cancel(errStopped)
	}
	if dropped > 0 {
		return x.cfg.Say("Stopped, and dropped %d queued messages.", "已停止，并丢弃了 %d 条排队的消息。", dropped), true
	}
	return x.cfg.Say("Stopped.", "已停止。"), true
}

func (x *exchange) setHome() string {
	name, thread := strings.ToUpper(x.Platform)+"_HOME_CHANNEL", x.At.Thread
	if x.OpensThread {
		thread = ""
	}
	_, err := config.Set(x.home, x.env, name, x.At.Chat)
	if err == nil && thread != "" {
		_, err = config.Set(x.home, x.env, name+"_THREAD_ID", thread)
	} else if err == nil {
		_, variableErr := config.Unset(x.home, x.env, name+"_THREAD_ID")
		_, keyErr := config.Unset(x.home, x.env, "platforms."+x.Platform+".home_channel_thread_id")
		err = errors.Join(variableErr, keyErr)
	}
	if err != nil {
		return "⚠ " + quote.Literal(x.describe(err))
	}
	return x.cfg.Say("This chat is now the home channel: alerts and reports come here.", "此聊天已设为主频道：提醒和报告会发到这里。")
}
