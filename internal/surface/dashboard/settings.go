package dashboard

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"hermes/internal/config"
	"hermes/internal/ops/boundary"
	"hermes/internal/ops/doctor"
	"hermes/internal/profile"
)

// everyday are the settings that the page opens with, beside those that were changed.
const everyday = `model.default model.provider model.base_url model.api_key terminal.backend terminal.cwd approvals.mode
	agent.max_turns budgets.daily_usd budgets.daily_tokens checkpoints.enabled display.language timezone`

// groupOf names the group that a setting is listed in.
func groupOf(key string) string {
	parts := strings.Split(key, ".")
	switch {
	case len(parts) == 1:
		return "general"
	case parts[0] == "platforms":
		return parts[1]
	}
	return parts[0]
}

func (v *visit) settings() (templ.Component, error) {
	fields, query, group := v.cfg.Fields(), strings.ToLower(v.query("q")), v.query("group")
	var groups []string
	for _, f := range fields {
		groups = append(groups, groupOf(f.Key))
	}
	fields = slices.DeleteFunc(fields, func(f config.Field) bool {
		if query+group == "" {
			return !f.Set && !slices.Contains(strings.Fields(everyday), f.Key)
		}
		return !strings.Contains(strings.ToLower(f.Key), query) || group != "" && groupOf(f.Key) != group
	})
	report, err := config.Check(v.home, v.cfg.Inherited)
	return v.settingsPage(slices.Compact(slices.Sorted(slices.Values(groups))), fields, report), err
}

// listValue spells a list for config.Set, whatever its items hold.
func listValue(items []string) string {
	encoded, _ := json.Marshal(append([]string{}, items...)) // only strings
	return string(encoded)
}

func (v *visit) changeSetting() (_ outcome, err error) {
	key, value, env := strings.TrimSpace(v.field("key")), v.field("value"), v.server.Env(v.home)
	var change config.Change
	switch {
	case v.field("unset") != "":
		change, err = config.Unset(v.home, env, key)
	case v.field("kind") == "list":
		items := strings.Split(value, "\n")
		for i, item := range items {
			items[i] = strings.TrimSpace(item)
		}
		change, err = profile.Set(v.home, env, key, listValue(slices.DeleteFunc(items, func(item string) bool { return item == "" })))
	case v.field("kind") == "secret" && strings.TrimSpace(value) == "":
		err = errors.New(v.say("Type the new value first.", "请先输入新的值。"))
	default:
		change, err = profile.Set(v.home, env, key, value)
	}
	notice := v.say("Saved %s.", "已保存 %s。", change.Key)
	if len(change.Files) == 0 {
		notice = v.say("%s is as it was.", "%s 没有变化。", change.Key)
	} else if v.field("unset") != "" {
		notice = v.say("Removed %s.", "已删除 %s。", change.Key)
	}
	if err == nil && v.isOverruled(change.Key, value) {
		notice = v.say("%s has not changed: a variable in .env or in the environment decides it. Replace or remove that.", "%s 没有变化：它由 .env 或环境变量决定，请修改或删除该变量。", change.Key)
	}
	for _, warning := range change.Warnings {
		notice += "\n" + warning.Error()
	}
	return outcome{notice: notice}, err
}

// isOverruled reports whether a setting is as it was, though another value was asked for.
func (v *visit) isOverruled(key, value string) bool {
	now, err := config.Load(v.home, v.cfg.Inherited)
	if err != nil || v.problem != nil {
		return false
	}
	find := func(cfg *config.Config) config.Field {
		fields := cfg.Fields()
		return append([]config.Field{{}}, fields...)[1+slices.IndexFunc(fields, func(f config.Field) bool { return f.Key == key })]
	}
	before, after := find(v.cfg), find(now)
	if v.field("unset") != "" {
		return after.Set && before.Value == after.Value
	}
	return after.Set && !after.Secret && before.Value == after.Value && strings.Join(strings.Fields(value), " ") != strings.Join(strings.Fields(after.Value), " ")
}

func (v *visit) health() (templ.Component, error) {
	report, err := config.Check(v.home, v.cfg.Inherited)
	return v.healthPage(report), err
}

// examined returns fresh settings as a chat here would have them.
func (v *visit) examined() (cfg *config.Config, opening profile.Opening, err error) {
	opening = profile.Opening{Surface: surface, Dir: v.home.Dir}
	if cfg, err = config.Load(v.home, v.cfg.Inherited); err == nil {
		opening.Dir, err = profile.SettleDaemon(cfg)
	}
	return cfg, opening, err
}

func (v *visit) runDoctor() (outcome, error) {
	cfg, opening, problem := v.examined()
	subject := doctor.Subject{Home: v.home, Env: v.cfg.Inherited, Load: func() (*config.Config, error) { return cfg, problem }, Opening: opening, Caller: v.server.caller()}
	subject.Caller.Surface = "doctor"
	findings, err := doctor.Run(v.r.Context(), subject, v.field("fix") != "")
	return outcome{part: v.doctorReport(findings)}, err
}

func (v *visit) runBoundary() (outcome, error) {
	cfg, opening, err := v.examined()
	if err != nil {
		return outcome{}, err
	}
	lines := func(name string) []string {
		return strings.FieldsFunc(strings.TrimSpace(v.field(name)), func(r rune) bool { return r == '\n' })
	}
	report, err := boundary.Try(v.r.Context(), cfg, opening, v.server.caller(), config.Boundary{Allow: lines("allow"), Deny: lines("deny")})
	return outcome{part: v.boundaryReport(report)}, err
}
