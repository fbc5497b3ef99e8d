package tui

import (
	"fmt"
	"sync"
)

// words puts the interface's own messages in display.language.
type words struct{ chinese bool }

func (w words) say(english string, args ...any) string {
	if w.chinese {
		if translated, known := chinese()[english]; known {
			return fmt.Sprintf(translated, args...)
		}
	}
	return fmt.Sprintf(english, args...)
}

var chinese = sync.OnceValue(func() map[string]string {
	return map[string]string{
		"%.1fk tokens":                         "%.1fk token",
		"%d messages":                          "%d 条消息",
		"%dd ago":                              "%d 天前",
		"%dh ago":                              "%d 小时前",
		"%dm ago":                              "%d 分钟前",
		"%s left":                              "剩余 %s",
		"Allow its kind for this session":      "本会话内允许同类操作",
		"Allow once":                           "允许一次",
		"Allow this very one for this session": "本会话内允许这一条",
		"Always allow this very one on this host":            "在此主机上始终允许这一条",
		"Approval needed":                                    "需要批准",
		"Ask anything · / for commands · @ for files":        "输入问题 · / 命令 · @ 文件",
		"Carry on with: %s":                                  "继续此会话：%s",
		"A new line; so are alt+enter, and \\ before enter":  "换行；也可用 alt+enter，或在 enter 前输入 \\",
		"Complete a /command, a skill or an @path":           "补全 /命令、技能或 @路径",
		"Search what you have typed before":                  "搜索输入历史",
		"Write the message in $EDITOR":                       "用 $EDITOR 编写消息",
		"Open the transcript, with all output and reasoning": "打开完整记录，含全部输出和思考过程",
		"Pick a session":                                     "选择会话",
		"Stop the turn; twice, quit":                         "停止本轮；连按两次退出",
		"Checkpoints":                                        "检查点",
		"Checkpoints are off: start with --checkpoints, or set checkpoints.enabled.": "检查点未开启：请加 --checkpoints 启动，或设置 checkpoints.enabled。",
		"Commands run on":                    "命令运行于",
		"Deny":                               "拒绝",
		"Earlier messages are under ctrl+o.": "按 ctrl+o 查看更早的消息。",
		"Enter during a turn":                "运行中按回车",
		"History":                            "历史",
		"Interrupted":                        "已中断",
		"It goes to sudo alone · enter sends · esc skips": "只交给 sudo · enter 发送 · esc 跳过",
		"Lines %s: pgdn shows more":                       "第 %s 行：按 pgdn 查看其余部分",
		"Loading…":                                        "加载中…",
		"Models":                                          "模型",
		"No sessions yet.":                                "还没有会话。",
		"Nothing matches.":                                "没有匹配项。",
		"Password":                                        "密码",
		"Question":                                        "提问",
		"Reasoning is folded.":                            "思考过程已折叠。",
		"Reasoning is shown.":                             "思考过程已展开。",
		"Risky actions run without asking. /yolo switches this off.": "危险操作将不经询问直接执行。用 /yolo 关闭。",
		"Sent to the terminal's clipboard.":                          "已发送到终端的剪贴板。",
		"Sessions":                                                   "会话",
		"That is over the limit of %d MiB. Save it to a file, and name the file.": "超过 %d MiB 的上限。请存为文件，再告知文件名。",
		"The outcome is unknown.":                   "结果未知。",
		"The reply above is void. Trying again: %s": "上面的回复作废。正在重试：%s",
		"There are no checkpoints here yet.":        "这里还没有检查点。",
		"Thinking":                                  "思考中",
		"Thought":                                   "已思考",
		"Thought for %s":                            "思考了 %s",
		"Too late: nothing was sent. Press enter.":  "已超时，没有发送任何内容。请按 enter。",
		"Tool calls":                                "工具调用",
		"Trying again: %s":                          "正在重试：%s",
		"Type to interrupt, or /queue or /steer":    "输入即可打断，或用 /queue、/steer",
		"Type to queue a message":                   "输入的消息将排队",
		"Type to steer this turn":                   "输入即可引导本轮",
		"Waiting for the keyboard to be still…":     "等待键盘输入停止…",
		"Working":                         "处理中",
		"[pictures: %d]":                  "[%d 张图片]",
		"backspace removes one":           "按 backspace 移除一张",
		"changes that git has not staged": "git 未暂存的改动",
		"changes that git has staged":     "git 已暂存的改动",
		"ctrl+c again quits":              "再按 ctrl+c 退出",
		"end returns to the latest":       "按 end 回到最新",
		"enter restores it and undoes the last turn · tab shows the diff · esc closes": "enter 恢复并撤销上一轮 · tab 查看差异 · esc 关闭",
		"enter sends · esc skips": "enter 发送 · esc 跳过",
		"esc stops":               "esc 停止",
		"in":                      "目录",
		"in full · ↑↓ pgup pgdn scroll · ctrl+o closes": "完整记录 · ↑↓ pgup pgdn 滚动 · ctrl+o 关闭",
		"in use":                       "使用中",
		"just now":                     "刚刚",
		"next":                         "下一条",
		"on":                           "主机",
		"press a key, or ↑↓ and enter": "按字母键，或用 ↑↓ 和 enter",
		"steering":                     "引导",
		"the last commit":              "最近一次提交",
		"type to search · enter picks · esc closes":              "输入以搜索 · enter 选择 · esc 关闭",
		"… %d more lines (ctrl+o)":                               "… 另有 %d 行（ctrl+o）",
		"↑↓ choose, or type an answer · enter sends · esc skips": "↑↓ 选择，或直接输入 · enter 发送 · esc 跳过",
	}
})
