package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"hermes/internal/agent"
	"hermes/internal/config"
	"hermes/internal/llm/provider"
	"hermes/internal/profile"
	"hermes/internal/surface/tui"
	"hermes/internal/turn"
)

const (
	surface = "cli"
	latest  = "latest" // the value of a bare -c
)

type chatFlags struct {
	query              string
	resume, carryOn    string
	images             []string
	quiet, jsonLines   bool
	checkpoints        bool
	worktree           bool
	acceptHooks        bool
	fullScreen, inline bool
	overrides          profile.Overrides
	opening            profile.Opening
}

// chatCommand makes both `hermes` and `hermes chat`, which differ in the flag that takes the task.
func (a *app) chatCommand(use, queryFlag, queryShort string) *cobra.Command {
	var f chatFlags
	command := &cobra.Command{
		Use:   use,
		Short: "Talk to the agent, or give it one task with -q",
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usageErrorf("unexpected %q: give the task in quotes after -%s", args[0], queryShort)
			}
			if command.Flags().Changed("max-turns") && f.overrides.MaxTurns < 1 {
				return usageErrorf("--max-turns takes a number from 1")
			}
			return a.withSetup(command.Context(), func() error { return a.chat(command.Context(), f, command.Flags().Changed(queryFlag)) })
		},
	}
	flags := command.Flags()
	flags.StringVarP(&f.query, queryFlag, queryShort, "", "run one `task`, print the reply and exit; piped input is attached")
	flags.StringVarP(&f.resume, "resume", "r", "", "resume a `session` by id, start of id, or title")
	flags.StringVarP(&f.carryOn, "continue", "c", "", "resume the latest session, or the one with this `title`")
	flags.Lookup("continue").NoOptDefVal = latest
	flags.StringVarP(&f.overrides.Model.Model, "model", "m", "", "use this model")
	flags.StringVar(&f.overrides.Model.Provider, "provider", "", "use this provider")
	flags.IntVar(&f.overrides.MaxTurns, "max-turns", 0, "allow this many model calls in a turn")
	flags.StringSliceVarP(&f.opening.Toolsets, "toolsets", "t", nil, "use only these toolsets, separated by commas")
	flags.StringSliceVarP(&f.opening.Skills, "skills", "s", nil, "load these skills with the first message")
	flags.StringVar(&f.opening.Source, "source", "", "store a new session under this source; \"tool\" hides it from lists")
	flags.BoolVar(&f.opening.NoRules, "ignore-rules", false, "leave out SOUL.md, the context files, memory and the list of skills")
	flags.StringArrayVar(&f.images, "image", nil, "attach the picture at this `path` on the profile's host")
	flags.BoolVar(&f.opening.Yolo, "yolo", false, "approve every risky action; the hardline rules and path limits still hold")
	flags.BoolVar(&f.checkpoints, "checkpoints", false, "take a snapshot before files change, for /rollback")
	flags.BoolVar(&f.acceptHooks, "accept-hooks", false, "consent to the shell hooks that are new")
	flags.BoolVarP(&f.worktree, "worktree", "w", false, "work in a new git worktree, which is removed if nothing was done in it")
	flags.BoolVarP(&f.quiet, "quiet", "Q", false, "show no progress")
	flags.BoolVar(&f.jsonLines, "json", false, "print each event as a line of JSON")
	flags.BoolVar(&f.fullScreen, "tui", false, "take the whole screen, with a list of sessions")
	flags.BoolVar(&f.inline, "cli", false, "stay inline, whatever HERMES_TUI and display.interface say")
	command.MarkFlagsMutuallyExclusive("tui", "cli")
	command.MarkFlagsMutuallyExclusive("resume", "continue")
	_ = command.RegisterFlagCompletionFunc("resume", a.completeSessions) // the flag exists
	return command
}

// joinOptionalValues rewrites "-c TITLE" as "--continue=TITLE", the only form in which pflag
// takes a value that may be left out.
func joinOptionalValues(args []string, isCommand func(string) bool) []string {
	joined := []string{}
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if (arg == "--args" || arg == "--") && slices.Contains(joined, "mcp") { // the rest is another program's
			return slices.Concat(joined, []string{"--"}, args[i+1:])
		}
		if (arg == "-c" || arg == "--continue") && i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") && !isCommand(args[i+1]) {
			i++
			arg = "--continue=" + args[i]
		}
		joined = append(joined, arg)
	}
	return joined
}

func (a *app) chat(ctx context.Context, f chatFlags, oneShot bool) (err error) {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	if f.overrides.Dir, err = os.Getwd(); err != nil {
		return fmt.Errorf("the current directory is gone: %w", err)
	}
	if f.worktree {
		leave, err := a.enterWorktree(cfg, &f.overrides.Dir)
		if err != nil {
			return err
		}
		defer leave()
	}
	if !f.quiet {
		a.remindOfAdvisories(cfg)
	}
	if f.acceptHooks || isTerminal(a.stdin) && isTerminal(a.stderr) {
		if err := a.acceptHooks(ctx, cfg, f.acceptHooks); err != nil {
			return err
		}
	}
	cfg.Checkpoints.Enabled = cfg.Checkpoints.Enabled || f.checkpoints
	p, err := profile.Open(cfg, f.overrides)
	if errors.Is(err, provider.ErrNotConfigured) {
		return exitError{err, exitNotConfigured}
	} else if err != nil {
		return err
	}

	f.opening.OneShot = oneShot
	f.opening.Yolo = f.opening.Yolo || config.SwitchedOn(cfg.Var("HERMES_YOLO_MODE"))
	chat, notices, err := openChat(ctx, p, f)
	if err != nil {
		return errors.Join(err, p.Close())
	}
	seat := &tui.Seat{Profile: p, Chat: chat, Notices: notices}
	defer func() {
		a.leaveIndexing(seat.Profile.Config.Home, seat.Profile.Sessions)
		err = errors.Join(err, seat.Close())
	}()

	input := agent.Input{Caller: localCaller()}
	for _, path := range f.images {
		image, err := chat.Image(ctx, path)
		if err != nil {
			return err
		}
		input.Images = append(input.Images, image)
	}
	if !oneShot && !f.jsonLines && !f.quiet && a.canDraw() {
		return a.runInterface(ctx, seat, f, input.Images)
	}
	out := &printer{stdout: a.stdout, stderr: a.stderr, quiet: f.quiet, jsonLines: f.jsonLines}
	for _, notice := range notices {
		out.notice(notice)
	}
	if f.opening.Yolo {
		out.progress("YOLO: risky actions run without asking")
	}
	if isTerminal(a.stdin) && isTerminal(a.stderr) {
		input.Asker = terminalAsker{a}
	}
	if !oneShot {
		return a.readTurns(ctx, chat, input, out)
	}
	if input.Text, input.Attached, err = a.withPipedInput(f.query); err != nil {
		return err
	}
	return a.runTurn(ctx, chat, input, out)
}

// localCaller is whoever runs this process.
func localCaller() turn.Caller {
	caller := turn.Caller{ID: "uid " + strconv.Itoa(os.Getuid()), Surface: surface, Role: turn.Admin}
	if account, err := user.Current(); err == nil {
		caller.ID = account.Username
	}
	return caller
}

func openChat(ctx context.Context, p *profile.Profile, f chatFlags) (_ *profile.Chat, notices []string, err error) {
	opening := f.opening
	opening.Surface = surface
	opening.NoRules = opening.NoRules || config.SwitchedOn(p.Config.Var("HERMES_IGNORE_RULES"))
	opening.Dir = f.overrides.Dir
	if f.carryOn == latest {
		opening.Session, err = p.Sessions.Latest(surface)
	} else if name := f.resume + f.carryOn; name != "" {
		opening.Session, err = p.Sessions.Resumable(name)
	}
	if err != nil {
		return nil, nil, err
	}
	return p.Chat(ctx, opening)
}

// runTurn runs one turn, which a signal stops.
func (a *app) runTurn(ctx context.Context, chat *profile.Chat, input agent.Input, out *printer) error {
	ctx, stop := a.untilSignalled(ctx)
	defer stop()
	// A write to any child that has ended raises SIGPIPE too, so only our own output stops the turn.
	pipes := make(chan os.Signal, 1)
	signal.Notify(pipes, syscall.SIGPIPE)
	defer signal.Stop(pipes)
	err := chat.Send(ctx, input, func(event turn.Event) {
		if out.print(event); errors.Is(out.err, syscall.EPIPE) {
			stop()
		}
	})
	if err != nil && ctx.Err() != nil {
		return exitError{fmt.Errorf("interrupted; carry on with `hermes --resume %s`", chat.Session()), exitInterrupted}
	}
	return errors.Join(err, out.err)
}

// readTurns takes a turn for each line of input, until that ends.
func (a *app) readTurns(ctx context.Context, chat *profile.Chat, input agent.Input, out *printer) (err error) {
	attended := isTerminal(a.stdin)
	for {
		if attended {
			fmt.Fprint(a.stderr, "> ")
		}
		if input.Text, err = a.readLine(ctx); errors.Is(err, io.EOF) || input.Text == "/quit" || input.Text == "/exit" {
			return nil
		} else if err != nil {
			return err
		}
		if input.Text == "" {
			continue
		}
		if err := a.runTurn(ctx, chat, input, out); err != nil {
			if !attended {
				return err
			}
			fmt.Fprintln(a.stderr, "hermes:", plain(err.Error()))
		}
		input.Images = nil
	}
}
