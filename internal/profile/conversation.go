package profile

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"time"

	"hermes/internal/agent"
	"hermes/internal/agent/prompt"
	"hermes/internal/host/local"
	"hermes/internal/store/session"
	"hermes/internal/tool"
)

// Opening says which conversation a surface wants.
type Opening struct {
	Session  string   // the id to resume; blank starts a new session
	Surface  string   // picks the entry of platform_toolsets
	Source   string   // stored with a new session; blank means Surface
	Dir      string   // the surface's own directory, which a relative terminal.cwd starts from
	Toolsets []string // replaces the configured toolsets, unless nil
	NoRules  bool
}

// Converse opens a conversation. Its notices tell of toolset names that mean nothing.
func (p *Profile) Converse(opening Opening) (conversation *agent.Conversation, notices []string, err error) {
	tools, notices, err := p.selectTools(opening)
	if err != nil {
		return nil, nil, err
	}
	id := cmp.Or(opening.Session, session.NewID(time.Now().In(p.agent.Location)))
	dir := p.Config.Terminal.Cwd
	if !path.IsAbs(dir) && !strings.HasPrefix(dir, "~") {
		dir = path.Join(filepath.ToSlash(opening.Dir), dir)
	}
	return &agent.Conversation{
		Agent: p.agent, ID: id, Source: cmp.Or(opening.Source, opening.Surface), Tools: tools,
		Host: p.host, Dir: dir, ShellEnv: []string{"HERMES_SESSION_ID=" + id}, NoRules: opening.NoRules,
	}, notices, nil
}

func (p *Profile) selectTools(opening Opening) (tools tool.Set, notices []string, err error) {
	selection := tool.Selection{Enabled: p.Config.Toolsets, Disabled: p.Config.Agent.DisabledToolsets, Custom: p.Config.CustomToolsets}
	if names, listed := p.Config.PlatformToolsets[opening.Surface]; listed {
		selection.Enabled = names
	}
	if opening.Toolsets != nil {
		selection.Enabled = opening.Toolsets
	}
	tools, unmatched, err := tool.Select(p.tools, selection)
	for _, name := range unmatched {
		problem := fmt.Errorf("there is no toolset %q; the toolsets are %s", name, strings.Join(tool.Set(p.tools).Toolsets(), ", "))
		if opening.Toolsets != nil {
			return nil, nil, problem
		}
		notices = append(notices, problem.Error())
	}
	return tools, notices, err
}

// soul reads SOUL.md, which is in the home whichever host the tools use.
func (p *Profile) soul(notice func(string)) string {
	files, err := local.New(nil).Files(context.Background())
	if err != nil {
		notice(err.Error())
		return ""
	}
	return prompt.Reader{FS: files, MaxChars: p.Config.ContextFileMaxChars, Notice: notice}.Text(p.Config.Home.Path("SOUL.md"))
}
