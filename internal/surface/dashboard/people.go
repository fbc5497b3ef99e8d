package dashboard

import (
	"fmt"
	"slices"
	"time"

	"github.com/a-h/templ"

	"hermes/internal/config"
	"hermes/internal/profile"
	"hermes/internal/store/people"
)

// listed is a setting that lets people in without a pairing.
type listed struct {
	key string
	ids []string
}

func (v *visit) people() (templ.Component, error) {
	roster, err := people.Roster(v.cfg, time.Now())
	lists := []listed{{"team.admins", v.cfg.Team.Admins}, {"gateway.allowed_users", v.cfg.Gateway.AllowedUsers}}
	for _, name := range config.ChatPlatforms() {
		settings, _ := v.cfg.Platforms.Chat(name)
		lists = append(lists, listed{"platforms." + name + ".allowed_users", settings.AllowedUsers}, listed{"platforms." + name + ".allow_admin_from", settings.AllowAdminFrom})
	}
	waiting := slices.DeleteFunc(slices.Clone(roster), func(e people.Entry) bool { return !e.Waiting })
	paired := slices.DeleteFunc(roster, func(e people.Entry) bool { return e.Waiting })
	return v.peoplePage(waiting, paired, slices.DeleteFunc(lists, func(l listed) bool { return len(l.ids) == 0 })), err
}

func (v *visit) platform() (string, error) {
	if name := v.field("platform"); slices.Contains(config.ChatPlatforms(), name) {
		return name, nil
	}
	return "", fmt.Errorf("%q is not a platform", v.field("platform"))
}

func (v *visit) pair() (outcome, error) {
	platform, err := v.platform()
	if err != nil {
		return outcome{}, err
	}
	paired, err := profile.Pair(v.cfg, platform, v.field("code"), v.field("role"))
	notice := v.say("%s (%s) has the role %s.", "%s（%s）的角色是%s。", paired.Name, paired.User, v.word(paired.Role.String()))
	if paired.Overruled {
		notice += v.say(" The settings name them as an admin.", "设置中已将其列为管理员。")
	}
	return outcome{notice: notice}, err
}

func (v *visit) revoke() (outcome, error) {
	platform, err := v.platform()
	if err == nil {
		err = people.Book{Home: v.home}.Revoke(platform, v.field("id"))
	}
	if err != nil {
		return outcome{}, err
	}
	_, admitted, err := people.Standing(v.cfg, platform, v.field("id"))
	if admitted {
		return outcome{notice: v.say("Revoked, but they can still talk: the settings admit them.", "已撤销，但设置仍允许其对话。")}, err
	}
	return outcome{notice: v.say("Revoked.", "已撤销。")}, err
}
