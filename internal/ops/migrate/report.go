// Package migrate tells how a home of the Python Hermes fares here, and takes over what starts that program.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"hermes/internal/config"
	"hermes/internal/guard/secret"
	"hermes/internal/llm/provider"
	"hermes/internal/store/inbox"
	"hermes/internal/store/jobs"
	"hermes/internal/store/kanban"
	"hermes/internal/store/memory"
	"hermes/internal/store/people"
	"hermes/internal/store/presence"
	"hermes/internal/store/skills"
	"hermes/internal/store/statedb"
	"hermes/internal/tool/hook"
)

// Report is one profile's.
type Report struct {
	Works       []string
	Differs     []Item
	Unsupported []Item
	Blocked     bool // it cannot run until one of the steps is taken
}

// Item is a finding, with the step to take.
type Item struct{ Text, Step string }

type survey struct {
	Report
	home config.Home
	cfg  *config.Config
}

// Examine changes nothing, and runs none of the user's code.
func Examine(ctx context.Context, home config.Home, env config.Env) Report {
	s := &survey{home: home}
	s.settings(env)
	s.database()
	s.strays(ctx)
	if s.cfg == nil {
		return s.Report
	}
	for _, part := range []func(){s.model, s.platforms, s.memories, s.skills, s.jobs, s.people, s.extensions} {
		part()
	}
	masker := secret.New(s.cfg.Secrets())
	for _, items := range [][]Item{s.Differs, s.Unsupported} {
		for i := range items {
			items[i].Text = masker.Mask(items[i].Text)
		}
	}
	return s.Report
}

func (s *survey) count(n int, what string) {
	if n > 0 {
		s.Works = append(s.Works, fmt.Sprint(what, ": ", n))
	}
}

func (s *survey) differs(text, step string) { s.Differs = append(s.Differs, Item{text, step}) }
func (s *survey) lacks(text, step string)   { s.Unsupported = append(s.Unsupported, Item{text, step}) }

func (s *survey) blocks(err error, step string) {
	s.Blocked = true
	s.differs(err.Error(), step)
}

// command spells one for this profile.
func (s *survey) command(rest string) string {
	return "`" + strings.Replace("hermes -p "+s.home.Profile+" ", "-p default ", "", 1) + rest + "`"
}

func (s *survey) settings(env config.Env) {
	report, err := config.Check(s.home, env)
	for _, fault := range report.Faults {
		s.blocks(fault, "change it with "+s.command("config edit"))
	}
	if err == nil && !s.Blocked {
		s.cfg, err = config.Load(s.home, env)
	}
	if err != nil {
		s.blocks(err, "mend the file")
	}
	if len(report.Notes) > 0 {
		s.differs(fmt.Sprintf("%d settings have no effect here; they stay in the file", len(report.Notes)), s.command("config check")+" lists them")
	}
	if err := presence.PythonGateway(s.home); err != nil {
		s.differs("the Python gateway is running, and ours does not start beside it", "stop it, or have its service replaced below")
	}
	if _, err := os.Stat(s.home.Path("gateway.json")); err == nil {
		s.lacks("gateway.json is not read", "move what it sets to config.yaml")
	}
}

func (s *survey) database() {
	s.inspect(s.home.Path("state.db"), func(db *statedb.DB) error {
		routes, err := inbox.PythonRoutes(s.home, db)
		chats := map[string]bool{}
		for _, route := range routes {
			chats[route.Key] = true
		}
		s.count(len(chats), "chats that carry on in their sessions")
		if err != nil {
			s.differs(err.Error(), "none: those chats start new sessions")
		}
		return s.rows(db, "sessions", "messages")
	})
	if s.home.Dir == s.home.Root {
		boards := kanban.Boards{Root: s.home.Root}
		for _, slug := range boards.List() {
			s.inspect(boards.Path(slug), func(db *statedb.DB) error { return s.rows(db, "tasks") })
		}
	}
}

func (s *survey) inspect(path string, read func(*statedb.DB) error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return
	}
	db, err := statedb.Inspect(path)
	if err == nil {
		err = errors.Join(read(db), db.Close())
	}
	if err != nil {
		s.blocks(err, "do as it says")
	}
}

func (s *survey) rows(db *statedb.DB, tables ...string) error {
	return db.Read(func(tx *statedb.Tx) error {
		for _, table := range slices.DeleteFunc(tables, func(table string) bool { return !tx.Has(table) }) {
			for row := range tx.Rows(`SELECT count(*) FROM ` + table) {
				s.count(row.ColumnInt(0), strings.Replace(table, "tasks", "kanban tasks", 1))
			}
		}
		return nil
	})
}

// strays finds files that the user put where they do nothing here.
func (s *survey) strays(ctx context.Context) {
	tools, _ := filepath.Glob(s.home.Path("tools", "*.py"))
	checkout := s.home.Path("hermes-agent")
	if _, err := os.Stat(filepath.Join(checkout, ".git")); err == nil {
		added, _ := exec.CommandContext(ctx, "git", "-C", checkout, "ls-files", "--others", "--exclude-standard", "-z", "tools/*.py").Output() // without git, none are found
		for name := range strings.FieldsFuncSeq(string(added), func(r rune) bool { return r == 0 }) {
			tools = append(tools, filepath.Join(checkout, name))
		}
	}
	for _, file := range tools {
		name := strings.TrimSuffix(filepath.Base(file), ".py")
		s.lacks(file+" is a tool of your own, which is not loaded", fmt.Sprintf("make it a plugin: move it to plugins/%s/__init__.py, beside a plugin.yaml that says `name: %[1]s`; "+
			"put its registry.register(...) calls in `def register(ctx):` as ctx.register_tool(...); then run %s", name, s.command("plugins enable "+name)))
	}
	_ = filepath.WalkDir(s.home.Path("skills"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.EqualFold(entry.Name(), "SOUL.md") {
			s.lacks(path+" is no persona there", "move it to "+s.home.Path("SOUL.md")+", or add its text to that")
		}
		return nil
	})
}

func (s *survey) model() {
	endpoint, err := provider.Choose(s.cfg, provider.Choice{})
	if err != nil {
		s.blocks(err, "choose a provider that takes a key, with "+s.command("model")+"; sign-ins through a browser are not supported")
		return
	}
	s.Works = append(s.Works, "model: "+endpoint.String())
	keys := 0
	for _, name := range s.cfg.PoolProviders() {
		keys += len(s.cfg.Pool(name))
	}
	s.count(keys, "pooled keys")
}

func (s *survey) platforms() {
	if inUse := s.cfg.Platforms.InUse(); len(inUse) > 0 {
		s.Works = append(s.Works, "chat: "+strings.Join(inUse, ", "))
	}
	others := map[string]bool{}
	for _, name := range s.cfg.Variables() {
		if platform := config.PlatformOf(name); platform != "" && s.cfg.Var(name) != "" && s.cfg.Var(name) != "false" && !slices.Contains(config.ChatPlatforms(), platform) {
			others[platform] = true
		}
	}
	for _, platform := range slices.Sorted(maps.Keys(others)) {
		s.lacks("the platform "+platform, "use "+strings.Join(config.ChatPlatforms(), ", ")+" or the API, or keep the Python Hermes for this profile")
	}
}

func (s *survey) memories() {
	for _, name := range []string{"MEMORY.md", "USER.md"} {
		entries, err := memory.File{Path: s.home.Path("memories", name)}.Read()
		if s.count(len(entries), "entries in "+name); err != nil {
			s.differs(err.Error(), "mend the file")
		}
	}
	if set, err := s.cfg.Get("memory.provider"); err == nil && len(set) == 1 && !slices.Contains([]string{"", "builtin", "null"}, set[0].Value) {
		s.lacks("the memory provider "+set[0].Value, "attach it through hooks, as examples/plugins/recall does")
	}
}

func (s *survey) skills() {
	sound := 0
	for _, skill := range skills.Discover(s.home.Path("skills")) {
		if skill.Broken != nil {
			s.differs(fmt.Sprintf("the skill %s is not offered: %v", skill.Name, skill.Broken), "see "+s.command("skills audit"))
		} else {
			sound++
		}
	}
	s.count(sound, "skills")
}

func (s *survey) jobs() {
	list, err := jobs.Book{Home: s.home}.List()
	if err != nil {
		s.differs(err.Error(), "mend the file; no job runs until then")
	}
	sound := 0
	for _, job := range list {
		if job.Broken != nil {
			s.differs(fmt.Sprintf("the job %s does not run: %v", job.Title(), job.Broken), "make it again with "+s.command("cron create"))
		} else {
			sound++
		}
	}
	s.count(sound, "scheduled jobs")
}

func (s *survey) people() {
	for _, platform := range config.ChatPlatforms() {
		approved, err := people.Book{Home: s.home}.Approved(platform)
		if s.count(len(approved), "people paired on "+platform); err != nil {
			s.differs(err.Error(), "mend the file")
		}
	}
	if len(s.cfg.OpenDoors()) > 0 {
		s.differs("people who are let in wholesale are members: they work in a sandbox, and cannot approve",
			"name those whom you trust with a shell in the platform's *_ALLOWED_USERS")
	}
}

func (s *survey) extensions() {
	s.count(len(s.cfg.MCPServers), "MCP servers")
	sound := 0
	for _, h := range hook.Shells(s.cfg, "") {
		if err := h.Check(); err != nil {
			s.differs(fmt.Sprintf("%s does not run: %v", h, err), "see "+s.command("hooks list"))
		} else {
			sound++
		}
	}
	s.count(sound+len(hook.Handlers(s.home)), "hooks")
	if len(s.cfg.Plugins.Enabled) > 0 {
		s.differs("plugins run in a Python process of their own, and none is built in: "+strings.Join(s.cfg.Plugins.Enabled, ", "),
			s.command("plugins list")+" loads them, and names what they cannot do here")
	}
	if s.cfg.Terminal.Backend != "local" {
		s.Works = append(s.Works, "commands run on: "+s.cfg.HostLabel())
	}
}
