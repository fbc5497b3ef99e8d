package profile

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"hermes/internal/agent"
	"hermes/internal/config"
	"hermes/internal/turn"
)

// command is a slash command. Every surface gets them from the one table in commands.
type command struct {
	names      string // its name, then its aliases
	args, help string
	admin      bool   // members may not use it
	anytime    bool   // it works while a turn runs, so it must not touch the conversation's state
	reshapes   bool   // it changes the session for all who are in it
	alias      string // instead of run: the command line that this stands for
	run        func(*request, context.Context) (reply string, err error)
}

func (p *Profile) commands() []command { return append(p.ownCommands(), p.pluginCommands()...) }

func (p *Profile) ownCommands() []command {
	return append([]command{
		{names: "new reset", args: "[TITLE]", help: "Start a new session", reshapes: true, run: (*request).newSession},
		{names: "retry", help: "Undo the last turn and send its message again", reshapes: true, run: (*request).retry},
		{names: "undo", help: "Take the last turn out of the conversation; what its tools did stays done", reshapes: true, run: (*request).undo},
		{names: "rollback", args: "[N [FILE] | diff N]", help: "List checkpoints, or restore one and undo the last turn", admin: true, run: (*request).rollback},
		{names: "title", args: "[TITLE]", help: "Show or change the session's title", reshapes: true, run: (*request).title},
		{names: "resume sessions", args: "[SESSION]", help: "List sessions, or carry on in one", admin: true, run: (*request).resume},
		{names: "branch fork", args: "[TITLE]", help: "Carry on in a copy of this session", reshapes: true, run: (*request).branch},
		{names: "compress compact", args: "[here [N] | TOPIC]", help: "Summarise older messages now, keeping the last N turns or favouring a topic", reshapes: true, run: (*request).compress},
		{names: "model", args: "[NAME] [--global]", help: "Show the model, or change it for this session", admin: true, run: (*request).model},
		{names: "reasoning", args: "[LEVEL]", help: "Show or set the reasoning effort: none, minimal, low, medium, high, xhigh, max", admin: true, run: (*request).reasoning},
		{names: "personality", args: "[NAME]", help: "List personalities, or add one to this session's prompt", reshapes: true, run: (*request).personality},
		{names: "voice", args: "[on | off]", help: "Have this session's replies spoken", reshapes: true, run: (*request).voice},
		{names: "usage", help: "Show how full the window is, and this session's tokens and cost", run: (*request).usage},
		{names: "status", help: "Show the session, model and host", anytime: true, run: (*request).status},
		{names: "stop", help: "Stop the running turn; with none running, end the background processes", anytime: true, run: (*request).stopWork},
		{names: "queue q", args: "TEXT", help: "Send this once the running turn ends", anytime: true, run: (*request).enqueue},
		{names: "steer", args: "TEXT", help: "Tell the running turn this, without stopping it", anytime: true, run: (*request).steer},
		{names: "goal", args: "[TEXT | status | pause | resume | clear]", help: "Work toward a goal, turn after turn, until it is reached", anytime: true, reshapes: true, run: (*request).setGoal},
		{names: "cron", args: "[ACTION ...]", help: "List scheduled jobs; or add, edit, pause, resume, run or remove one", admin: true, anytime: true, run: (*request).cron},
		{names: "kanban", args: "[ACTION ...]", help: "List the board's tasks; /kanban help has the actions", admin: true, anytime: true, run: (*request).kanban},
		{names: "curator", args: "[ACTION ...]", help: "Show which skills go unused; /curator help has the actions", admin: true, anytime: true, run: (*request).curator},
		{names: "pause", args: "[all]", help: "Stop all work that nobody watches", admin: true, anytime: true, run: (*request).pauseWork},
		{names: "unpause", args: "[all]", help: "Let that run again; so does a bare /resume during a pause", admin: true, anytime: true, run: (*request).resumeWork},
		{names: "yolo", help: "Switch approvals off or on for this session", admin: true, anytime: true, run: (*request).toggleYolo},
		{names: "tools toolsets", help: "List this session's tools", anytime: true, run: (*request).listTools},
		{names: "skills", help: "List the skills; /NAME [REQUEST] loads one", anytime: true, run: (*request).listSkills},
		{names: "reload-mcp", help: "Read mcp_servers again, and reconnect to each", admin: true, run: (*request).reloadMCP},
		{names: "plugins", help: "List the plugins that are on, and what each adds", admin: true, anytime: true, run: (*request).listPlugins},
		{names: "profile", help: "Show the profile", anytime: true, run: (*request).showProfile},
		{names: "help commands", help: "List these commands", anytime: true, run: (*request).help},
	}, p.quickCommands()...)
}

// request is one input on its way through a Chat.
type request struct {
	*Chat
	profile *Profile // as it was when the input came
	input   agent.Input
	emit    turn.Emit
	args    string
	then    *agent.Input // a turn that the command wants run
}

// parse returns the command that the input names, or nil if it is a message. Since paths start
// with a slash too, "/tmp is full" is a message, and only a lone unknown word is a mistake.
func (r *request) parse() (*command, error) {
	c, err := r.find(r.input.Text)
	if c != nil && c.alias != "" {
		name, target := c.name(), c.alias
		if c, err = r.find(target + " " + r.args); c == nil || c.alias != "" {
			return nil, fmt.Errorf("quick_commands.%s stands for %s, which is no command", name, target)
		}
	}
	return c, err
}

func (r *request) find(line string) (*command, error) {
	text, isCommand := strings.CutPrefix(strings.TrimSpace(line), "/")
	word := text
	r.args = ""
	if at := strings.IndexFunc(text, unicode.IsSpace); at >= 0 {
		word, r.args = text[:at], strings.TrimSpace(text[at:])
	}
	if !isCommand || word == "" || strings.Contains(word, "/") {
		return nil, nil
	}
	word = commandName(word)
	var started []command
	for _, c := range r.profile.commands() {
		if slices.Contains(strings.Fields(c.names), word) {
			return &c, nil
		}
		if strings.HasPrefix(c.names, word) {
			started = append(started, c)
		}
	}
	switch skill := r.profile.skillCommand(word); {
	case skill != nil:
		return skill, nil
	case len(started) == 1 && len(word) > 1:
		return &started[0], nil
	case r.args != "":
		return nil, nil
	}
	return nil, fmt.Errorf("there is no command /%s; /help lists them", word)
}

// commandName allows for any case, and for the underscores that Telegram needs.
func commandName(word string) string { return strings.ReplaceAll(strings.ToLower(word), "_", "-") }

func (c command) name() string { return strings.Fields(c.names)[0] }

func (r *request) execute(ctx context.Context, c *command) error {
	if !r.mayUse(c) {
		return r.answer("", fmt.Errorf("only an admin may use /%s", c.name()))
	}
	// Upstream asks before some commands, and these words skip that. We lose nothing, so never ask.
	if (c.args == "" || c.name() == "new") && slices.Contains([]string{"now", "-y", "--yes"}, r.args) {
		r.args = ""
	}
	if c.args == "" && r.args != "" || c.args == "TEXT" && r.args == "" {
		return r.answer("", fmt.Errorf("usage: %s", strings.TrimSpace("/"+c.name()+" "+c.args)))
	}
	r.mu.Lock()
	r.input.Yolo = r.yolo
	r.mu.Unlock()
	reply, err := c.run(r, ctx)
	if r.then != nil && err == nil {
		return nil
	}
	r.then = nil
	return r.answer(reply, err)
}

// mayUse also keeps a member from rewinding, renaming or ending a session that others are in.
func (r *request) mayUse(c *command) bool {
	return r.input.Caller.Role == turn.Admin || !c.admin && (!r.opening.Shared || !c.reshapes)
}

// answer gives a command's reply the same shape as a turn's.
func (r *request) answer(reply string, err error) error {
	masker := r.profile.agent.Masker
	end := turn.Event{Kind: turn.EventEnd, Session: r.Session(), Text: masker.Mask(reply)}
	if err = masker.Error(err); err != nil {
		end.Error = err.Error()
	}
	r.emit(turn.Event{Kind: turn.EventStart, Session: end.Session})
	r.emit(end)
	return err
}

// send makes text the caller's next message.
func (r *request) send(text string) {
	input := r.input
	input.Text = text
	r.then = &input
}

// Command describes a slash command, for a menu or for completion.
type Command struct {
	Name, Args, Help string
	Anytime          bool // it works while a turn runs
}

func (c command) describe() Command { return Command{c.name(), c.args, c.help, c.anytime} }

// Commands lists the slash commands, without the skills.
func (p *Profile) Commands() (list []Command) {
	for _, c := range p.commands() {
		list = append(list, c.describe())
	}
	return list
}

// CommandsOf is Commands without opening the profile, and so without those of its plugins.
func CommandsOf(cfg *config.Config) (list []Command) {
	for _, c := range (&Profile{Config: cfg}).ownCommands() {
		list = append(list, c.describe())
	}
	return list
}

// Command returns the command that text would run, and its arguments. Its Name is blank for a message,
// and for a command that does not exist.
func (p *Profile) Command(text string) (_ Command, args string) {
	r := request{profile: p, input: agent.Input{Text: text}}
	if c, _ := r.parse(); c != nil {
		return c.describe(), r.args
	}
	return Command{}, ""
}

func (r *request) help(context.Context) (string, error) {
	var lines []string
	for _, c := range r.profile.commands() {
		if r.mayUse(&c) {
			lines = append(lines, fmt.Sprintf("%-30s %s", "/"+c.name()+" "+c.args, c.help))
		}
	}
	return strings.Join(lines, "\n"), nil
}
