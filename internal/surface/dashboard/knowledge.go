package dashboard

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"hermes/internal/config"
	"hermes/internal/store/memory"
	"hermes/internal/store/skills"
	"hermes/internal/turn"
)

func (v *visit) skills() (templ.Component, error) {
	library := skills.NewLibrary(v.cfg)
	records, err := library.Records()
	all, seen := library.All(), map[string]bool{}
	all = slices.DeleteFunc(all, func(s skills.Skill) bool { // the first of a name is the one in use
		hidden := seen[skills.Key(s.Name)] || !strings.Contains(strings.ToLower(s.Name+" "+s.Description), strings.ToLower(v.query("q")))
		seen[skills.Key(s.Name)] = true
		return hidden
	})
	slices.SortFunc(all, func(a, b skills.Skill) int { return cmp.Compare(a.Name, b.Name) })
	return v.skillsPage(library, all, records), err
}

func (v *visit) skill() (templ.Component, error) {
	library := skills.NewLibrary(v.cfg)
	skill, err := library.Find(v.r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	linked, err := skill.Linked()
	files, file := append([]string{skills.Main}, linked...), cmp.Or(v.query("file"), skills.Main)
	if err == nil && !slices.Contains(files, file) {
		err = missing{fmt.Errorf("%s has no file %q", skill.Name, file)}
	}
	if err != nil {
		return nil, err
	}
	text, err := skill.Text(file)
	v.title = skill.Name
	return v.skillPage(skill, library.Disabled(skill, ""), files, file, text), err
}

// holdsSecret is for text that must be saved exactly, and so cannot be shown masked in an editor.
func (v *visit) holdsSecret(text string) bool {
	return slices.ContainsFunc(v.cfg.Secrets(), func(secret string) bool { return strings.Contains(text, secret) })
}

func (v *visit) createSkill() (outcome, error) {
	library, name := skills.NewLibrary(v.cfg), strings.TrimSpace(v.field("name"))
	description, _ := json.Marshal(strings.TrimSpace(v.field("description"))) // which is YAML too
	text := fmt.Sprintf("---\nname: %s\ndescription: %s\n---\n\n%s\n", name, description, strings.TrimSpace(v.field("text")))
	_, err := library.Add(name, "", skills.Contents{skills.Main: []byte(text)}, false)
	return outcome{to: v.link(under("/skills", name))}, err
}

func (v *visit) changeSkill() (outcome, error) {
	library, name := skills.NewLibrary(v.cfg), v.r.PathValue("name")
	switch action := v.r.PathValue("action"); action {
	case "save":
		return outcome{notice: v.say("Saved.", "已保存。")}, library.Change(name, v.field("file"), func(old string, _ bool) (*string, error) {
			if digest(old) != v.field("was") {
				return nil, errors.New(v.say("The file has changed since you opened it. Copy your text, and load the page again.", "文件在你打开之后已被修改。请复制你的内容，再重新加载页面。"))
			}
			return new(v.field("text")), nil
		})
	case "remove":
		_, err := library.Remove(name)
		return outcome{to: v.link("/skills")}, err
	case "on", "off":
		off := slices.DeleteFunc(slices.Clone(v.cfg.Skills.Disabled), func(other string) bool { return skills.Key(other) == skills.Key(name) })
		if action == "off" {
			off = append(off, name)
		}
		_, err := config.Set(v.home, v.cfg.Inherited, "skills.disabled", listValue(off))
		return outcome{}, err
	default:
		return outcome{}, fmt.Errorf("%q is not something to do to a skill", action)
	}
}

// notebook is one file of notes.
type notebook struct {
	memory.File
	name, about string
	on          bool
	entries     []string
}

func (v *visit) notebooks() []notebook {
	store := memory.Store{Home: v.home, Settings: v.cfg.Memory}
	shared, sharedOn := store.Shared()
	user, userOn := store.About(turn.Caller{Role: turn.Admin})
	return []notebook{
		{File: shared, name: "MEMORY.md", about: v.say("What the agent knows of its work", "助手对工作的记忆"), on: sharedOn},
		{File: user, name: "USER.md", about: v.say("What it knows of you", "它对你的了解"), on: userOn},
	}
}

func (v *visit) memory() (_ templ.Component, err error) {
	books := v.notebooks()
	for i := 0; i < len(books) && err == nil; i++ {
		books[i].entries, err = books[i].Read()
	}
	return v.memoryPage(books), err
}

func (v *visit) editMemory() (outcome, error) {
	books := v.notebooks()
	at := slices.IndexFunc(books, func(b notebook) bool { return b.name == v.field("file") })
	was, text := v.field("was"), v.mask(strings.TrimSpace(v.field("text")))
	if at < 0 || was+text == "" {
		return outcome{}, errors.New(v.say("Write the note first.", "请先写下内容。"))
	}
	entries, err := books[at].Read()
	var old string
	if i := slices.IndexFunc(entries, func(entry string) bool { return digest(entry) == was }); i >= 0 {
		old = entries[i]
	} else if was != "" && err == nil {
		return outcome{}, errors.New(v.say("That note has changed since you opened it. Copy your text, and load the page again.", "该条记忆在你打开之后已被修改。请复制你的内容，再重新加载页面。"))
	}
	_, err = books[at].Edit(old, text)
	return outcome{notice: v.say("Saved. New sessions will have it.", "已保存，将在新会话中生效。")}, err
}
