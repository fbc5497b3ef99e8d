package profile

import (
	"slices"

	"hermes/internal/config"
	"hermes/internal/store/outbox"
	"hermes/internal/tool"
	"hermes/internal/toolset/browsertool"
	"hermes/internal/toolset/clarifytool"
	"hermes/internal/toolset/codetool"
	"hermes/internal/toolset/computertool"
	"hermes/internal/toolset/crontool"
	"hermes/internal/toolset/delegatetool"
	"hermes/internal/toolset/filetool"
	"hermes/internal/toolset/kanbantool"
	"hermes/internal/toolset/mcptool"
	"hermes/internal/toolset/mediatool"
	"hermes/internal/toolset/memorytool"
	"hermes/internal/toolset/searchtool"
	"hermes/internal/toolset/sendtool"
	"hermes/internal/toolset/shelltool"
	"hermes/internal/toolset/skilltool"
	"hermes/internal/toolset/todotool"
	"hermes/internal/toolset/webtool"
)

// allTools lists every tool that the profile has, whether it is switched on or not.
func (p *Profile) allTools() []tool.Tool {
	cfg := p.Config
	tools := slices.Concat(shelltool.Tools(cfg.Settings, cfg.Var("SUDO_PASSWORD")), filetool.Tools(cfg.Settings), []tool.Tool{codetool.New(cfg.Settings)})
	if names := cfg.Terminal.HostNames(); len(names) > 0 {
		for i, t := range tools {
			tools[i] = tool.OnHosts(t, names)
		}
	}
	if cfg.Memory.MemoryEnabled || cfg.Memory.UserProfileEnabled {
		tools = append(tools, memorytool.New(p.memory(), p.agent.Masker))
	}
	if len(cfg.Platforms.InUse()) > 0 {
		tools = append(tools, sendtool.New(func() (sendtool.Directory, *outbox.Outbox, error) {
			in, out, err := p.Mail()
			return sendtool.Directory{Config: cfg, Inbox: in}, out, err
		}, p.agent.Masker))
	}
	return append(slices.Concat(tools, skilltool.Tools(cfg), kanbantool.Tools(cfg, p.agent.Masker.Mask), webtool.Tools(cfg), mediatool.Tools(cfg, p), browsertool.Tools(cfg, p.Look)),
		searchtool.New(p.history()),
		crontool.New(JobDesk{cfg, p.Stores}, p.agent.Masker),
		delegatetool.New(cfg.Delegation, p.subAgent),
		computertool.New(cfg, func(name string, settings config.MCPServer) computertool.Driver {
			return mcptool.Own(cfg, name, settings)
		}, p.Look),
		todotool.New(p.Sessions),
		clarifytool.New(cfg.Clarify.Timeout.Duration()),
	)
}
