package dashboard

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"path"

	"github.com/a-h/templ"
)

//go:embed assets
var assets embed.FS

const maxForm = 4 << 20

// section is an entry of the menu.
type section struct{ path, english, chinese, icon string }

func sections() []section {
	return []section{
		{"/", "Overview", "概览", "M4 4h6v8H4zM14 4h6v4h-6zM14 12h6v8h-6zM4 16h6v4H4z"},
		{"/chat", "Chat", "对话", "M4 5h16v11H10l-4 4v-4H4z"},
		{"/sessions", "Sessions", "会话", "M8 6h12M8 12h12M8 18h12M4 6h.01M4 12h.01M4 18h.01"},
		{"/usage", "Usage", "用量", "M5 20v-7M12 20V4M19 20V9"},
		{"/cron", "Cron", "定时任务", "M12 3a9 9 0 1 0 .01 0zM12 7v5l3 2"},
		{"/kanban", "Kanban", "看板", "M4 4h16v16H4zM8.5 8v8M12 8v4M15.5 8v6"},
		{"/skills", "Skills", "技能", "M13 3 5 14h6l-1 7 8-11h-6z"},
		{"/memory", "Memory", "记忆", "M6 4h12v17l-6-4-6 4z"},
		{"/people", "People", "成员", "M12 4a4 4 0 1 0 .01 0zM4 21c0-4 4-6 8-6s8 2 8 6"},
		{"/audit", "Audit", "审计", "M12 3 4 6v6c0 5 4 8 8 9 4-1 8-4 8-9V6zM9 12l2 2 4-4"},
		{"/logs", "Logs", "日志", "m5 7 5 5-5 5M13 17h6"},
		{"/settings", "Settings", "设置", "M4 7h16M4 17h16M9 4v6M15 14v6"},
		{"/health", "Health", "体检", "M3 12h4l3-7 4 14 3-7h4"},
	}
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	open := func(pattern string, handle func(*visit)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { handle(s.newVisit(w, r)) })
	}
	raw := func(pattern string, handle func(*visit) error) { open(pattern, func(v *visit) { v.serve(handle) }) }
	page := func(path string, build func(*visit) (templ.Component, error)) {
		raw("GET "+path, func(v *visit) error { return v.show(build(v)) })
	}
	// repair is for a change that must be possible while the profile's settings do not load.
	repair := func(path string, change func(*visit) (outcome, error)) {
		raw("POST "+path, func(v *visit) error { return v.act(maxForm, change) })
	}
	action := func(path string, change func(*visit) (outcome, error)) {
		repair(path, func(v *visit) (outcome, error) {
			if v.problem != nil {
				return outcome{}, v.problem
			}
			return change(v)
		})
	}
	open("GET /assets/{version}/{name}", (*visit).asset)
	open("GET /login", (*visit).followLink)
	open("POST /login", (*visit).tryPassword)
	repair("/logout", (*visit).signOut)

	page("/{$}", (*visit).overview)
	repair("/pause", (*visit).switchPause)

	page("/chat", (*visit).chat)
	raw("GET /chat/events", (*visit).chatEvents)
	raw("POST /chat/send", func(v *visit) error { return v.act(maxAttached, (*visit).send) })
	repair("/chat/stop", (*visit).stop)
	repair("/chat/answer", (*visit).answer)

	page("/sessions", (*visit).sessions)
	page("/sessions/{id}", (*visit).session)
	raw("GET /sessions/export", (*visit).export)
	raw("GET /sessions/picture", (*visit).picture)
	repair("/sessions/{id}/rename", (*visit).renameSession)
	repair("/sessions/{id}/delete", (*visit).deleteSession)

	page("/usage", (*visit).usage)

	page("/cron", (*visit).jobs)
	page("/cron/{id}", (*visit).job)
	action("/cron", (*visit).saveJob)
	action("/cron/{id}", (*visit).saveJob)
	action("/cron/{id}/{action}", (*visit).actOnJob)

	page("/kanban", (*visit).board)
	page("/kanban/{id}", (*visit).task)
	repair("/kanban", (*visit).createTask)
	repair("/kanban/{id}/{action}", (*visit).changeTask)

	page("/skills", (*visit).skills)
	page("/skills/{name}", (*visit).skill)
	action("/skills", (*visit).createSkill)
	action("/skills/{name}/{action}", (*visit).changeSkill)
	page("/memory", (*visit).memory)
	action("/memory", (*visit).editMemory)

	page("/people", (*visit).people)
	action("/people/approve", (*visit).pair)
	repair("/people/revoke", (*visit).revoke)
	page("/audit", (*visit).audit)
	page("/logs", (*visit).logs)
	raw("GET /logs/events", (*visit).logEvents)
	page("/settings", (*visit).settings)
	repair("/settings", (*visit).changeSetting)
	page("/health", (*visit).health)
	repair("/health/doctor", (*visit).runDoctor)
	action("/health/boundary", (*visit).runBoundary)

	page("/", func(v *visit) (templ.Component, error) {
		return nil, missing{errors.New(v.say("There is no such page.", "没有这个页面。"))}
	})
	return mux
}

// assetPath changes with the file, so that a browser may keep it for ever.
func assetPath(name string) string {
	data, _ := assets.ReadFile("assets/" + name) // the pages name only those that are there
	return fmt.Sprintf("/assets/%x/%s", crc32.ChecksumIEEE(data), name)
}

func (v *visit) asset() {
	name := v.r.PathValue("name")
	data, err := assets.ReadFile("assets/" + name)
	if err != nil {
		http.NotFound(v.w, v.r)
		return
	}
	v.w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	v.write(http.StatusOK, cmp.Or(map[string]string{".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}[path.Ext(name)], "text/plain"), data)
}
