package cli

import (
	"context"
	"errors"
	"os"
	"strings"

	"hermes/internal/config"
	"hermes/internal/profile"
	"hermes/internal/surface/tui"
	"hermes/internal/turn"
)

// canDraw reports whether there is a terminal for the interface. Without one, lines are read and text is printed.
func (a *app) canDraw() bool {
	return isTerminal(a.stdin) && isTerminal(a.stdout) && a.env["TERM"] != "" && a.env["TERM"] != "dumb"
}

func (a *app) runInterface(ctx context.Context, seat *tui.Seat, f chatFlags, images []turn.Image) error {
	cfg := seat.Profile.Config
	full := cfg.Display.Interface == "tui"
	if value := cfg.Var("HERMES_TUI"); value != "" {
		full = config.SwitchedOn(value)
	}
	err := tui.Run(ctx, seat, tui.Options{
		In: a.stdin.(*os.File), Out: a.stdout.(*os.File), Env: a.env, Caller: localCaller(), Images: images,
		FullScreen: f.fullScreen || full && !f.inline,
		Open: func(ctx context.Context, name string) (tui.Seat, error) {
			return a.openOther(ctx, name, cfg.Home, f.overrides.Dir)
		},
		Profiles: func(ctx context.Context, current string, args []string) (string, error) {
			var text strings.Builder
			inner := &app{stdin: strings.NewReader(""), stdout: &text, stderr: &text, env: a.env}
			inner.root = inner.rootCommand()
			inner.root.SetArgs(append([]string{"-p", current, "profile"}, args...))
			inner.root.SetOut(&text)
			inner.root.SetErr(&text)
			err := inner.root.ExecuteContext(ctx)
			return text.String(), err
		},
	})
	if errors.Is(err, tui.ErrSignalled) {
		return exitError{err, exitInterrupted}
	}
	return err
}

// openOther opens a profile for /profile use. The flags, and the keys in the environment, were
// meant for the profile that the process was started for, so no other gets them.
func (a *app) openOther(ctx context.Context, name string, first config.Home, dir string) (seat tui.Seat, err error) {
	home, err := config.FindHome(a.env, name)
	if err != nil {
		return seat, err
	}
	env := a.env
	if home.Dir != first.Dir {
		env = env.ForOtherProfile()
	}
	cfg, err := config.Load(home, env)
	if err != nil {
		return seat, err
	}
	f := chatFlags{overrides: profile.Overrides{Dir: dir}, opening: profile.Opening{Yolo: config.SwitchedOn(cfg.Var("HERMES_YOLO_MODE"))}}
	if seat.Profile, err = profile.Open(cfg, f.overrides); err != nil {
		return seat, err
	}
	if seat.Chat, seat.Notices, err = openChat(ctx, seat.Profile, f); err != nil {
		err = errors.Join(err, seat.Profile.Close())
	}
	return seat, err
}
