package gateway

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"hermes/internal/config"
	"hermes/internal/store/people"
	"hermes/internal/surface/gateway/platform"
)

func doorOf(t *testing.T, settings, variables string) door {
	t.Helper()
	dir := t.TempDir()
	home := config.Home{Root: dir, Dir: dir}
	err := errors.Join(os.WriteFile(home.ConfigPath(), []byte(settings), 0o600), os.WriteFile(home.DotenvPath(), []byte(variables), 0o600))
	cfg, loadErr := config.Load(home, nil)
	if err := errors.Join(err, loadErr); err != nil {
		t.Fatal(err)
	}
	d, err := people.DoorOf(cfg, "discord")
	if err != nil {
		t.Fatal(err)
	}
	return door{d}
}

func TestWhoIsAdmittedInWhichRole(t *testing.T) {
	// Each want is for user 1, who has role 5: in a direct chat, then in group 9.
	for _, c := range []struct{ settings, variables, want string }{
		{"", "", "denied denied"},
		{"", "DISCORD_ALLOWED_USERS=2, 1", "admin admin"},
		{"", "DISCORD_ALLOWED_USERS=11\nTELEGRAM_ALLOWED_USERS=1\nTELEGRAM_ALLOW_ALL_USERS=true", "denied denied"},
		{"", "DISCORD_ALLOWED_USERS=*", "member member"},
		{"", "DISCORD_ALLOWED_USERS=2\nGATEWAY_ALLOW_ALL_USERS=yes", "member member"},
		{"", "GATEWAY_ALLOWED_USERS=1", "admin admin"},
		{"", "DISCORD_ALLOWED_ROLES=5", "member member"},
		{"Discord: {allow_from: [1]}", "", "admin admin"},
		{"gateway: {platforms: {discord: {extra: {allow_from: '1'}}}}", "DISCORD_ALLOWED_USERS=2", "denied denied"},
		{"team: {admins: [2]}", "DISCORD_ALLOWED_USERS=1", "member member"},
		{"team: {admins: ['telegram:1']}", "DISCORD_ALLOWED_USERS=1", "member member"},
		{"team: {admins: ['*']}", "DISCORD_ALLOWED_USERS=*", "member member"},
		{"team: {admins: ['Discord:1']}", "DISCORD_ALLOW_ALL_USERS=1", "admin admin"},
		{"team: {admins: [1]}", "", "denied denied"},
		{"platforms: {discord: {extra: {allow_admin_from: [1], group_allow_admin_from: [2]}}}", "DISCORD_ALLOWED_USERS=1", "admin member"},
		{"discord: {group_allowed_users: [1]}", "", "denied member"},
		{"discord: {group_allowed_chats: [9]}", "", "denied member"},
		{"discord: {group_policy: open}", "", "denied member"},
		{"discord: {group_policy: disabled}", "DISCORD_ALLOWED_USERS=1", "admin denied"},
		{"discord: {group_rules: {9: {policy: blacklist, blacklist: [1]}}}", "DISCORD_ALLOWED_USERS=1", "admin denied"},
		{"discord: {group_rules: {9: {policy: admin_only}}}", "DISCORD_ALLOWED_USERS=*", "member denied"},
		{"discord: {group_rules: {9: {allowlist: [2]}}}", "DISCORD_ALLOWED_USERS=*", "member denied"},
	} {
		d := doorOf(t, c.settings, c.variables)
		var got []string
		for _, chatType := range []platform.ChatType{platform.Direct, platform.Group} {
			role, admitted := d.admit(platform.Sender{ID: "1", Name: "2", Roles: []string{"5"}}, "9", chatType)
			got = append(got, map[bool]string{true: role.String(), false: "denied"}[admitted])
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s %s: got %s, want %s", c.settings, c.variables, got, c.want)
		}
	}
}

func TestWhichMessagesInAGroupAreAnswered(t *testing.T) {
	plain := platform.Message{ChatType: platform.Group, At: platform.Target{Chat: "9"}, Text: "Hermes, hello"}
	mention, inThread, fromBot := plain, plain, plain
	mention.Addressed, inThread.At.Thread, fromBot.Addressed, fromBot.From.Bot = true, "7", true, true
	for settings, want := range map[string]string{
		"":                                           "no yes yes no",
		"require_mention: false":                     "yes yes yes no",
		"strict_mention: true":                       "no yes no no",
		"mention_patterns: [^hermes]":                "yes yes yes no",
		"free_response_channels: 9":                  "yes yes yes no",
		"allowed_channels: [8]":                      "no no no no",
		"ignored_threads: [7]":                       "no yes no no",
		"allow_bots: mentions":                       "no yes yes yes",
		"allowed_chats: [9], ignored_channels: [9]":  "no no no no",
		"group_rules: {9: {require_mention: false}}": "yes yes yes no",
	} {
		d := doorOf(t, "discord: {"+settings+"}", "")
		var got []string
		for _, m := range []platform.Message{plain, mention, inThread, fromBot} {
			got = append(got, map[bool]string{true: "yes", false: "no"}[d.listens(m) && d.isFor(m, func() bool { return true })])
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %s, want %s", settings, got, want)
		}
	}
}

func TestWhenASessionExpires(t *testing.T) {
	zone, _ := time.LoadLocation("Asia/Shanghai")
	at := func(day, hour int) time.Time { return time.Date(2027, 1, day, hour, 0, 0, 0, zone) }
	for _, c := range []struct {
		mode        string
		active, now time.Time
		want        bool
	}{
		{"daily", at(2, 3), at(2, 4), true}, {"daily", at(1, 4), at(2, 3), false}, {"daily", at(1, 3), at(2, 3), true},
		{"idle", at(2, 3), at(2, 5), false}, {"idle", at(1, 5), at(2, 5), true},
		{"both", at(2, 3), at(2, 5), true}, {"both", time.Time{}, at(2, 5), false}, {"none", at(1, 0), at(9, 0), false},
	} {
		if got := expired(config.SessionReset{Mode: c.mode, IdleMinutes: 1440, AtHour: 4}, c.active.UTC(), c.now); got != c.want {
			t.Errorf("%v: got %v", c, got)
		}
	}
}
