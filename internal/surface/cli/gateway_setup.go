package cli

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"hermes/internal/config"
)

// credential is a variable that a platform needs, and where to get its value.
type credential struct{ variable, hint string }

func credentialsOf(platform string) []credential {
	return map[string][]credential{
		"telegram": {{"TELEGRAM_BOT_TOKEN", "Write /newbot to @BotFather in Telegram, and copy the token."}},
		"discord":  {{"DISCORD_BOT_TOKEN", "In Discord's developer portal, make an application, switch on its Message Content intent, and copy the bot's token."}},
		"slack": {
			{"SLACK_BOT_TOKEN", "Make a Slack app as docs/slack.md says, install it, and copy the token that starts with xoxb-."},
			{"SLACK_APP_TOKEN", "Switch on Socket Mode, and copy the token that starts with xapp-."},
		},
		"feishu": {
			{"FEISHU_APP_ID", "Make a Feishu or Lark app as docs/feishu.md says, and copy its App ID."},
			{"FEISHU_APP_SECRET", "Copy its App Secret."},
		},
	}[platform]
}

func (a *app) gatewaySetupCommand() *cobra.Command {
	choices := append(config.ChatPlatforms(), "api")
	return &cobra.Command{
		Use: "setup [" + strings.Join(choices, " | ") + "]", Short: "Connect a chat platform, or switch the API on; answers may be piped, one a line",
		Args: cobra.MaximumNArgs(1), ValidArgs: choices,
		RunE: func(command *cobra.Command, args []string) error {
			home, err := a.home()
			if err != nil {
				return err
			}
			if len(args) == 0 {
				name, err := a.ask(command.Context(), "Which one ("+strings.Join(choices, ", ")+")? ")
				if args = append(args, name); err != nil {
					return err
				}
			}
			name := strings.Replace(strings.ToLower(args[0]), "lark", "feishu", 1)
			if !slices.Contains(choices, name) {
				return usageErrorf("name one of %s", strings.Join(choices, ", "))
			} else if name == "api" {
				return a.setUpAPI(home)
			}
			return a.setUpPlatform(command.Context(), home, name)
		},
	}
}

// setUpPlatform changes nothing until it has every answer. A blank one keeps what is set.
func (a *app) setUpPlatform(ctx context.Context, home config.Home, name string) error {
	cfg, err := config.Load(home, a.env)
	if err != nil {
		return err
	}
	var changes []config.Edit
	for _, c := range credentialsOf(name) {
		fmt.Fprintln(a.stderr, c.hint)
		value, err := a.askSecret(ctx, c.variable)
		if err != nil {
			return err
		} else if value != "" {
			changes = append(changes, config.Edit{Key: c.variable, Value: value})
		} else if cfg.Var(c.variable) == "" {
			return fmt.Errorf("%s is needed, so nothing was changed", c.variable)
		}
	}
	admins, err := a.ask(ctx, "The ids of its admins, separated by commas (blank to pair them later): ")
	if err != nil {
		return err
	} else if admins != "" {
		changes = append(changes, config.Edit{Key: strings.ToUpper(name) + "_ALLOWED_USERS", Value: admins})
	}
	if err := config.Apply(home, a.env, changes...); err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "Saved in %s. %s\nThen write to the bot: someone that it does not know gets the command that pairs them.\n", home.DotenvPath(), nextStep(home))
	return nil
}

func (a *app) setUpAPI(home config.Home) error {
	cfg, err := config.Load(home, a.env)
	if err != nil {
		return err
	}
	api, changes := cfg.Platforms.APIServer, []config.Edit{{Key: "API_SERVER_ENABLED", Value: "true"}}
	if api.Key == "" {
		changes = append(changes, config.Edit{Key: "API_SERVER_KEY", Value: "hermes-" + rand.Text()})
	}
	if err := config.Apply(home, a.env, changes...); err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "The API is at http://%s:%d/v1, and its key is API_SERVER_KEY in %s. %s\n", api.Host, api.Port, home.DotenvPath(), nextStep(home))
	return nil
}

func nextStep(home config.Home) string {
	if refuseIfServed(home) != nil {
		return "The running gateway takes it up by itself."
	}
	return fmt.Sprintf("Run `hermes -p %s gateway`, or `hermes -p %[1]s gateway install` for a service.", home.Profile)
}
