package service

import (
	"context"
	"fmt"
	"html"
	"path/filepath"
	"strconv"
	"strings"
)

type launchd struct{ Unit }

func (l launchd) label() string { return "ai.hermes." + strings.TrimPrefix(l.Name, "hermes-") }

func (l launchd) domain() string {
	if l.System {
		return "system"
	}
	return "gui/" + strconv.Itoa(l.UID)
}

func (l launchd) target() string { return l.domain() + "/" + l.label() }

func (l launchd) path() string {
	if l.System {
		return filepath.Join(l.Root, "Library/LaunchDaemons", l.label()+".plist")
	}
	return filepath.Join(l.Env["HOME"], "Library/LaunchAgents", l.label()+".plist")
}

const plist = `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
	<key>Label</key>%s%s
	<key>ProgramArguments</key>
	<array>%s
	</array>
	<key>EnvironmentVariables</key>
	<dict>
		<key>HOME</key>%s
		<key>HERMES_HOME</key>%s
		<key>PATH</key>%s
	</dict>
	<key>WorkingDirectory</key>%[4]s
	<key>StandardErrorPath</key>%[7]s
	<key>RunAtLoad</key><true/>
	<key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
	<key>ThrottleInterval</key><integer>3</integer>
	<key>ExitTimeOut</key><integer>%.0f</integer>
</dict>
</plist>
`

func (l launchd) render() string {
	text := func(value string) string { return "<string>" + html.EscapeString(value) + "</string>" }
	var user, arguments string
	if l.System {
		user = "\n\t<key>UserName</key>" + text(l.User)
	}
	for _, word := range l.Command {
		arguments += "\n\t\t" + text(word)
	}
	home := l.Env["HOME"]
	return fmt.Sprintf(plist, text(l.label()), user, arguments, text(home), text(l.HermesHome), text(l.searchPath()),
		text(filepath.Join(home, "Library/Logs", l.label()+".log")), l.StopTimeout.Seconds())
}

func (l launchd) do(ctx context.Context, args ...string) error {
	_, err := l.run(ctx, "launchctl", args...)
	return err
}

func (l launchd) loaded(ctx context.Context) bool { return l.do(ctx, "print", l.target()) == nil }

func (l launchd) prepare(ctx context.Context) (string, error) {
	if err := l.do(ctx, "print", l.domain()); err != nil {
		return "", fmt.Errorf("%w\nWithout a login on this Mac's screen, use sudo and --system", err)
	}
	return "", nil
}

func (l launchd) enable(ctx context.Context, changed bool) error {
	if changed { // launchd reads a file only as it loads it
		if err := l.stop(ctx); err != nil {
			return err
		}
	}
	return l.do(ctx, "enable", l.target())
}

func (l launchd) disable(ctx context.Context) error { return l.stop(ctx) }
func (l launchd) forget(context.Context) error      { return nil }

func (l launchd) start(ctx context.Context) error {
	if l.loaded(ctx) {
		return l.do(ctx, "kickstart", l.target())
	}
	return l.do(ctx, "bootstrap", l.domain(), l.path())
}

func (l launchd) stop(ctx context.Context) error {
	if !l.loaded(ctx) {
		return nil
	}
	return l.do(ctx, "bootout", l.target())
}

func (l launchd) restart(ctx context.Context) error {
	if l.active(ctx) {
		return l.do(ctx, "kill", "SIGUSR1", l.target())
	}
	return l.start(ctx)
}

func (l launchd) active(ctx context.Context) bool {
	report, _ := l.run(ctx, "launchctl", "print", l.target())
	return strings.Contains(report, "state = running")
}
