package profile

import (
	"context"
	"fmt"
	"strings"

	"hermes/internal/profile/subcommand"
	"hermes/internal/store/kanban"
)

// listingChars keeps a long listing from flooding a chat.
const listingChars = 6000

func (r *request) kanban(ctx context.Context) (string, error) {
	cfg, caller := r.profile.Config, r.input.Caller
	who := kanban.Author{Profile: cfg.Home.Profile, Author: r.current().Current().ToolsOf(caller).Author(caller, r.input.Origin)}
	commands := subcommand.Kanban{Env: cfg.Inherited, Who: func() (kanban.Author, string, error) { return who, cfg.Home.Root, nil }}
	return listing(subcommand.Run(ctx, commands.Command(), r.profile.Mask(r.args)))
}

func listing(text string, err error) (string, error) {
	if cut := fmt.Sprintf("%.*s", listingChars, text); cut != text {
		return fmt.Sprintf("%s…\n(%d more lines; the hermes command prints them all)", cut, strings.Count(text[len(cut):], "\n")), err
	}
	return text, err
}
