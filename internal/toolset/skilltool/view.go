package skilltool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"hermes/internal/store/skills"
	"hermes/internal/tool"
	"hermes/internal/turn"
)

type viewArgs struct {
	Name string `json:"name"`
	File string `json:"file_path,omitempty"`
}

type viewResult struct {
	Name    string   `json:"name"`
	Content string   `json:"content"`
	Dir     string   `json:"skill_dir,omitempty"`
	Linked  []string `json:"linked_files,omitempty"`
	Missing []string `json:"missing_required_environment_variables,omitempty"`
	Hints   []string `json:"hints,omitempty"`
}

func (t toolset) view(_ context.Context, env *tool.Env, args viewArgs) (tool.Call, error) {
	skill, err := t.library.Find(args.Name)
	if err != nil {
		return tool.Call{}, fmt.Errorf("%w; skills_list shows those that exist", err)
	}
	if t.library.Disabled(skill, env.Caller.Surface) {
		return tool.Call{}, tool.Blocked{Rule: "skill-off", Reason: "the skill " + skill.Name + " is switched off in config.yaml"}
	}
	if args.File != "" && args.File != skills.Main {
		return tool.Call{Summary: skill.Name + " " + args.File, Run: func(context.Context) (any, error) {
			if !fs.ValidPath(args.File) {
				return nil, fmt.Errorf("%s is not a path inside the skill", args.File)
			}
			text, err := skills.ReadText(skill.Files, args.File)
			if err := cmp.Or(err, skills.Scan(args.File, text)); err != nil {
				return nil, err
			}
			return viewResult{Name: skill.Name, Content: text}, nil
		}}, nil
	}
	body, err := skill.Instructions()
	if err := cmp.Or(err, skills.Scan("the instructions of "+skill.Name, body)); err != nil {
		return tool.Call{}, err
	}
	call := tool.Call{Summary: skill.Name, Effects: []tool.Effect{{Kind: tool.Change}}}
	call.Run = func(ctx context.Context) (any, error) { return t.load(ctx, env, skill, body) }
	return call, nil
}

// load readies the session's host for a skill: its files, and its variables.
func (t toolset) load(ctx context.Context, env *tool.Env, skill skills.Skill, body string) (result viewResult, err error) {
	result.Name = skill.Name
	if result.Linked, err = skill.Linked(); err != nil {
		return result, err
	}
	if len(result.Linked) > 0 {
		if result.Dir, err = deliver(ctx, env.Shell.Host(), skill); err != nil {
			result.Hints = append(result.Hints, "Its files could not be put on the host, but file_path reads them: "+err.Error())
		}
	}
	result.Content = strings.NewReplacer("${HERMES_SKILL_DIR}", cmp.Or(result.Dir, "."), "${HERMES_SESSION_ID}", env.Session).Replace(body) + t.settings(skill)
	for _, name := range skill.RequiredVariables() {
		if err := t.export(ctx, env, skill, name); err != nil {
			result.Missing, result.Hints = append(result.Missing, name), append(result.Hints, name+": "+err.Error())
		}
	}
	err = t.library.Note(skill.Name, func(r *skills.Record) {
		r.Uses, r.Views, r.LastUsed, r.LastViewed = r.Uses+1, r.Views+1, skills.Now(), skills.Now()
	})
	if err != nil {
		env.Notice("the use of a skill was not counted: " + err.Error())
	}
	return result, nil
}

// settings lists the values of skills.config that the skill declares.
func (t toolset) settings(skill skills.Skill) (text string) {
	for _, setting := range skill.Metadata.Hermes.Config {
		value := t.library.Settings.Config
		for key := range strings.SplitSeq(setting.Key, ".") {
			var section map[string]json.RawMessage
			_ = json.Unmarshal(value, &section) // what is no section has no keys
			value = section[key]
		}
		text += "\n\nSetting " + setting.Key + ": " + cmp.Or(string(value), setting.Default, "not set")
	}
	return text
}

// export gives the shell a variable that the skill needs, once an admin has agreed to that.
func (t toolset) export(ctx context.Context, env *tool.Env, skill skills.Skill, name string) error {
	value, err := t.cfg.Passable(name)
	if err != nil {
		return err
	}
	if env.Caller.Role != turn.Admin {
		return errors.New("only an admin's commands get variables")
	}
	records, err := t.library.Records()
	if err != nil {
		return err
	}
	if !slices.Contains(records[skill.Name].Consented, name) && !slices.Contains(t.cfg.Terminal.EnvPassthrough, name) {
		if env.Asker == nil {
			return errors.New("it needs an admin's consent once, and nobody can be asked; terminal.env_passthrough also passes it")
		}
		waiting, cancel := context.WithTimeout(ctx, t.cfg.Approvals.Timeout.Duration())
		defer cancel()
		answer, err := env.Asker.Approve(waiting, turn.Approval{
			Action: "give commands the variable " + name, Host: env.Shell.Host().Name(), OnceOnly: true,
			Reason: "the skill " + skill.Name + " needs it; allowing it once holds whenever that skill is loaded",
		})
		allowed := err == nil && answer.Decision != turn.Deny
		env.Record("give the skill "+skill.Name+" the variable "+name, "skill-variable", answer.By, allowed)
		if !allowed {
			return errors.New("the user did not allow it")
		}
		if err := t.library.Note(skill.Name, func(r *skills.Record) { r.Consented = append(r.Consented, name) }); err != nil {
			return err
		}
	}
	return env.Shell.Export(ctx, name, value)
}
