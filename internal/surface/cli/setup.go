package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"hermes/internal/config"
	"hermes/internal/llm/provider"
)

// setup is one run of `hermes setup`. What a flag has said is not asked, and each step is saved
// only once it has been tried.
type setup struct {
	*app
	home        config.Home
	interactive bool

	provider, baseURL, keyEnv, model   string
	keyFromStdin, noTest               bool
	backend, sshHost, sshUser, workdir string
	checkpoints, checkpointsWereChosen bool
}

func (a *app) setupCommand() *cobra.Command {
	s, sections := &setup{app: a}, []string{"model", "terminal", "gateway", "tools"}
	var nonInteractive, quick bool
	command := &cobra.Command{
		Use: "setup [" + strings.Join(sections, " | ") + "]", Short: "Choose a model, where commands run, and a chat platform; safe to run again",
		Example: `  hermes setup
  echo "$KEY" | hermes setup --provider deepseek --api-key-stdin --model MODEL
  hermes setup --base-url http://127.0.0.1:8080/v1 --model MODEL --workdir ~/work --checkpoints`,
		Args: cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs), ValidArgs: sections,
		RunE: func(command *cobra.Command, args []string) (err error) {
			if s.home, err = a.home(); err != nil {
				return err
			}
			s.interactive, s.checkpointsWereChosen = !nonInteractive && !s.keyFromStdin && isTerminal(a.stdin), command.Flags().Changed("checkpoints")
			if len(args) == 0 {
				if args = s.sections(); quick && s.hasModel() {
					fmt.Fprintln(a.stdout, "A model is set up, and nothing else is needed.")
					return nil
				} else if quick {
					args = []string{"model"}
				}
			}
			return s.run(command.Context(), args)
		},
	}
	flags := command.Flags()
	s.modelFlags(command)
	flags.StringVar(&s.backend, "backend", "", "where commands run: local, ssh or docker")
	flags.StringVar(&s.sshHost, "ssh-host", "", "the host for --backend ssh, or its alias in ~/.ssh/config")
	flags.StringVar(&s.sshUser, "ssh-user", "", "the user there")
	flags.StringVar(&s.workdir, "workdir", "", "confine the tools to this `folder`, by the kernel")
	flags.BoolVar(&s.checkpoints, "checkpoints", false, "take a snapshot before files change, for /rollback")
	flags.BoolVar(&nonInteractive, "non-interactive", false, "ask nothing, and take the flags alone")
	flags.BoolVar(&quick, "quick", false, "only what is missing")
	return command
}

// sections are those that the flags speak of, or else all that a newcomer needs.
func (s *setup) sections() (sections []string) {
	if s.provider+s.baseURL+s.keyEnv+s.model != "" || s.keyFromStdin || !s.hasModel() {
		sections = append(sections, "model")
	}
	if s.backend+s.sshHost+s.sshUser+s.workdir != "" || s.checkpointsWereChosen {
		sections = append(sections, "terminal")
	}
	if s.interactive && (len(sections) == 0 || !s.hasModel()) {
		return []string{"model", "terminal", "gateway"}
	}
	return sections
}

func (s *setup) hasModel() bool {
	cfg, err := config.Load(s.home, s.env)
	if err == nil {
		_, err = provider.Choose(cfg, provider.Choice{})
	}
	return err == nil
}

func (s *setup) run(ctx context.Context, sections []string) error {
	if len(sections) == 0 || !s.interactive && (slices.Contains(sections, "gateway") || slices.Contains(sections, "tools")) {
		return usageErrorf("there is no terminal to ask on: say what to set up with flags, or use `hermes gateway setup` or `hermes tools`")
	}
	for _, section := range sections {
		step := map[string]func(context.Context) error{"model": s.chooseModel, "terminal": s.chooseHost, "gateway": s.choosePlatform, "tools": s.chooseTools}[section]
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *setup) choosePlatform(ctx context.Context) error {
	options := []option{{"none", "not now; `hermes gateway setup` does this later"}}
	for _, name := range config.ChatPlatforms() {
		options = append(options, option{value: name})
	}
	switch name, err := s.choose(ctx, "Also answer in a chat app?", append(options, option{"api", "Open WebUI, or another OpenAI client"}), false); {
	case err != nil || name == "none":
		return err
	case name == "api":
		return s.setUpAPI(s.home)
	default:
		return s.setUpPlatform(ctx, s.home, name)
	}
}

func (s *setup) chooseTools(ctx context.Context) error { return s.pickTools(ctx, "") }

// withSetup runs start, and if that finds no model while somebody is at the terminal, setup and start again.
func (a *app) withSetup(ctx context.Context, start func() error) error {
	err := start()
	if !errors.Is(err, provider.ErrNotConfigured) || !isTerminal(a.stdin) || !isTerminal(a.stderr) || a.ignoreUserConfig {
		return err
	}
	s := &setup{app: a, interactive: true}
	if s.home, _ = a.home(); s.hasModel() { // so the fault is a flag's
		return err
	}
	fmt.Fprintln(a.stderr, "Welcome to Hermes. No model is set up yet, which takes three short steps.")
	if err := s.run(ctx, s.sections()); err != nil {
		return exitError{err, exitNotConfigured}
	}
	return start()
}
